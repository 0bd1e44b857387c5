"""An onboarding with a child run for each account, written as Python classes."""

from typing import Literal

from pydantic import BaseModel, Field

from workflows.sdk import Branch, Call, End, Fail, ForEach, If, Parallel, Subworkflow, Task, Timer, Workflow


class AccountRequest(BaseModel):
    employee_id: str
    system: str


class Account(BaseModel):
    system: str
    account: str | None


class AccountSetup(Workflow):
    """Opens one account for a new employee. IT must first agree to one that reaches production."""

    id = "account_setup"
    name = "Account setup"
    roles = ["it"]
    input_schema = AccountRequest
    output_schema = Account
    output = {"system": "${ input.system }", "account": "${ state.account }"}
    steps = [
        If(
            "sensitive",
            name="Reaches production?",
            when='input.system == "production"',
            then=[
                Task(
                    "grant",
                    name="Decide on access",
                    title="Give ${ input.employee_id } access to production?",
                    payload={"employee": "${ input.employee_id }", "system": "${ input.system }"},
                    outcomes={
                        "grant": [],
                        "refuse": [End("refused", {"system": "${ input.system }", "account": None}, name="Refused")],
                    },
                ),
            ],
        ),
        Call(
            "open",
            name="Open the account",
            tool="http.request",
            connection="bank",
            input={"method": "POST", "path": "/accounts", "json": "${ input }"},
            set={"account": "${ result.body.id }"},
        ),
    ]


class Hire(BaseModel):
    employee_id: str = Field(min_length=1)
    company: str = "Quillmere Labs"
    position: str = "Analyst"
    systems: list[str] = ["mail", "chat"]


class Contract(BaseModel):
    terms: Literal["permanent", "fixed term"] = Field("permanent", title="Terms")
    hours: int = Field(40, title="Hours a week", ge=1, le=48)


class Onboarding(Workflow):
    """Gets the contract signed while the accounts are opened. If the hire withdraws, the accounts are closed."""

    id = "onboarding"
    name = "Employee onboarding"
    roles = ["hr"]
    input_schema = Hire
    business_reference = {"key": "${ input.employee_id }", "parts": {"company": "${ input.company }"}}
    steps = [
        Parallel(
            "prepare",
            name="Prepare the first day",
            branches=[
                [
                    Task(
                        "contract",
                        name="Get the contract signed",
                        title="Contract for ${ input.employee_id }, ${ input.position }",
                        payload={"company": "${ input.company }", "position": "${ input.position }"},
                        form=Contract,
                        due="5 business days",
                        set={"contract": "${ result.data }"},
                        outcomes={
                            "signed": [],
                            "withdrawn": [Fail("withdrew", "hire_withdrew", name="The hire withdrew")],
                        },
                    ),
                ],
                [
                    ForEach(
                        "${ input.systems }",
                        Subworkflow(
                            "accounts",
                            name="Open the accounts",
                            workflow=AccountSetup,
                            input={"employee_id": "${ input.employee_id }", "system": "${ item }"},
                            set={"accounts": "${ result.filter(one, one.account != null) }"},
                            undo=Call(
                                "close_account",
                                name="Close the account",
                                when="original.result.account != null",
                                tool="http.request",
                                connection="bank",
                                input={"method": "POST", "path": "/closures", "json": "${ original.result }"},
                            ),
                        ),
                    ),
                ],
                Branch(
                    background=True,
                    then=[
                        Timer("two_weeks", "14d", name="Two weeks pass"),
                        Task("chase", name="Chase it up", title="The onboarding of ${ input.employee_id } is late"),
                    ],
                ),
            ],
        ),
        Call(
            "payroll",
            name="Add to the payroll",
            tool="http.request",
            connection="bank",
            input={
                "method": "POST",
                "path": "/payroll",
                "json": {"employee_id": "${ input.employee_id }", "hours": "${ state.contract.hours }"},
            },
            set={"payroll": "${ result.body.id }"},
        ),
    ]
