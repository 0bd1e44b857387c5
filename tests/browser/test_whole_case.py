"""The demo's claim from end to end: a customer, two teams, the demo's bank, and a real mail server."""

import base64
import io
import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from playwright.sync_api import expect
from pypdf import PdfReader

from tests.browser.test_inbox import PHONE, faults, follow, press
from tests.connectors.test_smtp import Mailbox
from tests.support.processes import Processes, free_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.browser

DRAW = """() => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 400 });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "steelblue" });
  pen.fillRect(0, 0, 640, 400);
  return canvas.toDataURL("image/jpeg").split(",")[1];
}"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with ExitStack() as stack:
        smtp = Controller(mailbox := Mailbox(), "127.0.0.1", free_port(), server_hostname="mail.invalid")
        smtp.start()
        stack.callback(smtp.stop)
        processes = stack.enter_context(Processes(tmp_path_factory.mktemp("demo")))
        variables = {"STEPWELL_DATA_DIR": processes.data_folder(), "STEPWELL_SMTP_URL": f"smtp://127.0.0.1:{smtp.port}"}
        node = processes.serve("up", "--demo", **variables)
        form = eventually(lambda: re.search(r"without an account, at (\S+)(?s:.*)claims-clerk  ", node.output))[1]
        passwords = dict(re.findall(r"^  ([a-z-]+) +(\w{12})  ", node.output, re.MULTILINE))
        yield SimpleNamespace(node=node, form=form, passwords=passwords, mailbox=mailbox)


@pytest.mark.parametrize(("size", "window"), [("desk", {}), ("phone", PHONE)], ids=["desk", "phone"])
def test_a_claim_goes_from_a_public_form_through_a_guest_and_two_teams_to_a_mailed_letter(
    demo, visit, shot, size, window
):
    reference, address = f"W-{size}", f"{size}@example.com"

    def check(page, name):
        shot(page, f"claim-{name}-{size}")
        assert faults(page) == [], name

    def mail(number):
        return eventually(lambda: [each for each in demo.mailbox.messages() if each["To"] == address][number:])[0]

    def open_task(clerk, title):
        eventually(lambda: demo.node.api("GET", f"/tasks?business_key={reference}&status=open")["results"])
        page = visit(f"{demo.node.url}/inbox/?q={reference}", clerk, demo.passwords[clerk], **window)
        follow(page, f"{title} {reference}")
        return page

    def shows_the_photo(page):
        page.locator(".file img").first.scroll_into_view_if_needed()
        expect(page.locator(".file img").first).to_have_js_property("naturalWidth", 640)

    customer = visit(demo.form, **window)
    photo = base64.b64decode(customer.evaluate(DRAW))
    customer.get_by_label("Photo of the damage").set_input_files(
        {"name": "Dach.jpg", "mimeType": "image/jpeg", "buffer": photo}
    )
    customer.get_by_label("Your reference").fill(reference)
    customer.get_by_label("Claimant").fill("Zoë Šťastná")
    customer.get_by_label("E-mail address").fill(address)
    press(customer, "Send")
    expect(customer.get_by_role("alert").first).to_contain_text("Amount")
    shows_the_photo(customer)
    check(customer, "form")
    customer.get_by_label("Amount").fill("1,250.50")
    with customer.expect_navigation(url="**/receipt/**"):
        customer.get_by_role("button", name="Send").dblclick()
    check(customer, "receipt")
    follow(customer, "See the status")

    claims = open_task("claims-clerk", "Review claim")
    shows_the_photo(claims)
    claims.get_by_label("Message to your colleagues").fill("A second leak this year.")
    claims.get_by_label("Who may read it").select_option("claims")
    press(claims, "Add comment")
    claims.get_by_label("Message to your colleagues").fill("The roofer's quote fits, @finance-clerk.")
    quote = {"name": "Quote.pdf", "mimeType": "application/pdf", "buffer": b"%PDF-1.4\n\xff\x00"}
    claims.get_by_label("Files to attach").set_input_files(quote)
    check(claims, "review")
    press(claims, "Approve")

    link = re.search(r"http\S+", mail(0).get_content())[0]
    customer.reload()
    expect(customer.get_by_text("Waiting for an answer")).to_be_visible()
    check(customer, "status")
    guest = visit(link, **window)
    shows_the_photo(guest)
    assert not re.search("roofer|second leak|clerk|Quote", guest.content() + customer.content())
    guest.get_by_label("Your account").fill("DE89 3704")
    check(guest, "guest")
    press(guest, "Send")
    check(guest, "thanks")
    guest.goto(link)
    expect(guest.get_by_text("This has been answered already")).to_be_visible()
    check(guest, "closed")

    finance = open_task("finance-clerk", "Release the payment for claim")
    expect(finance.get_by_text("The roofer's quote fits")).to_be_visible()
    assert "second leak" not in finance.content()
    for name, content in (("Dach.jpg", photo), ("Quote.pdf", quote["buffer"])):
        href = finance.get_by_role("link", name=name).get_attribute("href")
        assert finance.request.get(demo.node.url + href).body() == content
    check(finance, "release")
    case = demo.node.url + finance.get_by_role("link", name="Open the whole case").get_attribute("href")
    press(finance, "Pay")

    (letter,) = mail(1).iter_attachments()
    text = " ".join(PdfReader(io.BytesIO(letter.get_content())).pages[0].extract_text().split())
    (run,) = demo.node.api("GET", f"/runs?business_key={reference}")["results"]
    paid = demo.node.until(run["id"], "completed")["output"]
    assert (
        f"Dear Zoë Šťastná, We have paid EUR 1250.50 into your account DE89 3704, as the payment {paid['payment']}"
        in text
    )
    assert (letter.get_filename(), paid["amount"]) == ("Settlement.pdf", 1250.5)
    finance.goto(case)
    expect(finance.get_by_role("link", name="Settlement.pdf")).to_be_visible()
    check(finance, "case")
    customer.reload()
    expect(customer.locator(".badge")).to_have_text("Paid")
    assert "swl_" not in demo.node.output
