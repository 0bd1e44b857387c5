id: claim
name: Insurance claim
description: >-
  Checks the policy and the fraud risk at the same time. A small, low-risk claim is paid at once.
  Any other goes to a reviewer, who can send it back for more information.
roles:
  - claims

input_schema:
  type: object
  required:
    - claim_id
    - amount
  properties:
    claim_id:
      type: string
      minLength: 1
    amount:
      type: number
      exclusiveMinimum: 0
      multipleOf: 0.01
    claimant:
      type: string
      default: Alderbrook Joinery
    incident:
      type: string
      default: Water damage in the workshop
    account:
      type: string
      description: Where to pay. The demo bank refuses the account `closed`.
      default: main

business_reference:
  key: ${ input.claim_id }
  parts:
    claimant: ${ input.claimant }

state:
  amount: ${ input.amount }
  account: ${ input.account }
  notes: []

steps:
  - id: checks
    kind: fork
    name: Start the checks
    next:
      - check_policy
      - check_fraud

  - id: check_policy
    kind: call
    name: Check the policy
    tool: http.request
    connection: bank
    action_class: read
    input:
      method: POST
      path: /checks/policy
      json:
        amount: ${ state.amount }
    set:
      covered: ${ result.body.covered }
    next: checked

  - id: check_fraud
    kind: call
    name: Check for fraud
    tool: http.request
    connection: bank
    action_class: read
    input:
      method: POST
      path: /checks/fraud
      json:
        incident: ${ input.incident }
    set:
      risk: ${ result.body.risk }
    next: checked

  - id: checked
    kind: join
    name: Both checks are in
    next: route

  - id: route
    kind: decision
    name: Needs a review?
    next:
      - to: rejected
        when: "!state.covered"
      - to: review
        when: state.amount > 1000 || state.risk != "low" || size(state.notes) > 0
      - to: pay

  - id: review
    kind: task
    name: Review the claim
    title: Review claim ${ input.claim_id }
    priority: "${ state.risk == 'low' ? 50 : 80 }"
    payload:
      claimant: ${ input.claimant }
      incident: ${ input.incident }
      amount: ${ state.amount }
      fraud_risk: ${ state.risk }
      notes: ${ state.notes }
    outcomes:
      - approve
      - rework
      - reject
    form:
      type: object
      properties:
        note:
          type: string
          title: Note
          description: Why you decided so, or what is missing.
    due: 2 business days
    set:
      notes: "${ state.notes + (blank(result.data.?note) ? [] : [result.data.note]) }"
    next:
      - to: pay
        outcome: approve
      - to: rework
        outcome: rework
      - to: rejected
        outcome: reject

  - id: rework
    kind: task
    name: Get more information
    title: Complete claim ${ input.claim_id }
    payload:
      claimant: ${ input.claimant }
      notes: ${ state.notes }
    form:
      type: object
      properties:
        amount:
          type: number
          title: Amount
          exclusiveMinimum: 0
          multipleOf: 0.01
    defaults:
      amount: ${ state.amount }
    set:
      amount: ${ result.data.?amount.orValue(state.amount) }
      notes: ${ state.notes + ["Reworked by " + result.completed_by] }
    next: checks

  - id: pay
    kind: call
    name: Pay the claim
    tool: http.request
    connection: bank
    input:
      method: POST
      path: /payments
      json:
        reference: ${ input.claim_id }
        account: ${ state.account }
        amount: ${ state.amount }
    set:
      payment: ${ result.body.id }
    next: paid

  - id: paid
    kind: end
    name: Paid
    output:
      paid: true
      amount: ${ state.amount }
      payment: ${ state.payment }

  - id: rejected
    kind: end
    name: Rejected
    output:
      paid: false
