"""Typesets Markdown as a PDF: headings, paragraphs, bold and italic, lists, tables and rules."""

import html
import io
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from reportlab import platypus
from reportlab.lib import colors, enums, pagesizes
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Paragraph
from reportlab.platypus.doctemplate import LayoutError

from workflows.language.problems import Invalid, Problem

_FACES = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSans-BoldOblique")
_FONTS = [TTFont(face, Path(__file__).with_name("fonts") / f"{face}.ttf") for face in _FACES]
_PRINTABLE = set.intersection(*(set(font.face.charToGlyph) for font in _FONTS))
_GEORGIAN_CAPITALS = {code: chr(code).lower() for code in range(0x1C90, 0x1CC0)}  # which the font lacks
for _font in _FONTS:
    pdfmetrics.registerFont(_font)
pdfmetrics.registerFontFamily(_FACES[0], *_FACES)

_MARKDOWN = MarkdownIt("zero").enable(["heading", "list", "table", "hr", "emphasis", "newline", "escape", "entity"])
_PAPERS = {"A4": pagesizes.A4, "letter": pagesizes.LETTER}
_MARGIN, _FRAME_PADDING, _CELL_PADDING, _INDENT = 23 * mm, 6, 6, 20
_BODY = ParagraphStyle("body", fontName=_FACES[0], fontSize=10, leading=14.5, spaceAfter=9, allowWidows=0)
_HEADING_SIZES = {"h1": 16, "h2": 12.5}
_ALIGNMENTS: dict[object, Any] = {"text-align:right": enums.TA_RIGHT, "text-align:center": enums.TA_CENTER}
_INLINE_TAGS = {"strong": ("b",), "em": ("i",)}
_LONGEST_LINE = 20_000


def typeset(markdown: str, title: str, paper: str) -> bytes:
    """The same text always gives the same bytes."""
    margins: dict[str, Any] = {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
    document = platypus.SimpleDocTemplate(
        out := io.BytesIO(),
        pagesize=_PAPERS[paper],
        title=title,
        author="",
        subject="",
        creator="",
        invariant=1,
        **margins,
    )
    story = list(_blocks(Node(_MARKDOWN.parse(markdown)), document.width - 2 * _FRAME_PADDING, _BODY))
    if not story:
        raise Invalid(Problem("bad_value", "It gives no text.", ("template",)))
    try:
        document.build(story, onLaterPages=_number_page)
    except LayoutError:
        raise Invalid(Problem("too_large", "A table's header, or another part, does not fit on a page.")) from None
    return out.getvalue()


def _number_page(canvas: Canvas, document: Any) -> None:
    canvas.setFont(_FACES[0], 8)
    canvas.drawCentredString(document.pagesize[0] / 2, _MARGIN / 2, str(document.page))


def _blocks(parent: Node, width: float, style: ParagraphStyle) -> Iterator[Flowable]:
    for node in parent.children:
        match node.type:
            case "paragraph":
                yield from _lines(_markup(node), style)
            case "heading":
                size = _HEADING_SIZES.get(node.tag, _BODY.fontSize)
                heading = style.clone("heading", fontSize=size, leading=1.3 * size, spaceBefore=size, keepWithNext=1)
                yield from _lines(_markup(node, ("b",)), heading)
            case "hr":
                yield platypus.HRFlowable("100%", 0.5, color=colors.grey, spaceAfter=_BODY.spaceAfter)
            case "table":
                yield _table(node, width)
            case _:
                yield _list(node, width)


def _lines(markup: str, style: ParagraphStyle) -> list[Flowable]:
    """A paragraph for each line, since the library sets all the rest of one again on every page that it reaches."""
    lines = [line or "\N{NO-BREAK SPACE}" for line in markup.split("\n")]
    if max(map(len, lines)) > _LONGEST_LINE:
        raise Invalid(Problem("too_large", f"It has more than {_LONGEST_LINE:,} characters without a line break."))
    close = style.clone("line", spaceAfter=0)
    return [*(Paragraph(line, close) for line in lines[:-1]), Paragraph(lines[-1], style)]


def _list(node: Node, width: float) -> Flowable:
    close = _BODY.clone("item", spaceAfter=2)
    items: Any = [list(_blocks(item, width - _INDENT, close)) or [Paragraph("", close)] for item in node.children]
    marks: dict[str, Any] = {"bulletType": "bullet", "start": "•"}
    if node.type == "ordered_list":
        marks = {"bulletType": "1", "start": node.attrs.get("start", 1), "bulletFormat": "%s."}
    font: dict[str, Any] = {"bulletFontName": _FACES[0], "bulletFontSize": _BODY.fontSize}
    return platypus.ListFlowable(items, leftIndent=_INDENT, spaceAfter=_BODY.spaceAfter, **font, **marks)


def _table(node: Node, width: float) -> Flowable:
    """A table whose header is empty has no lines, so it can place text side by side."""
    rows = [row.children for section in node.children for row in section.children]
    has_header = any(map(_markup, rows[0]))
    rows = rows if has_header or len(rows) == 1 else rows[1:]
    lines: list[Any] = [("LINEBELOW", (0, 0), (-1, -1), 0.25, colors.grey)] if has_header else []
    edges = [("LEFTPADDING", (0, 0), (0, -1), 0), ("RIGHTPADDING", (-1, 0), (-1, -1), 0)]
    return platypus.LongTable(
        [[_cell(cell) for cell in row] for row in rows],
        _column_widths(rows, width),
        style=[("VALIGN", (0, 0), (-1, -1), "TOP"), *edges, *lines],
        repeatRows=int(has_header),
        splitInRow=1,
        spaceAfter=_BODY.spaceAfter,
    )


def _cell(cell: Node) -> list[Flowable]:
    style = _BODY.clone("cell", alignment=_ALIGNMENTS.get(cell.attrs.get("style"), enums.TA_LEFT))
    return _lines(_markup(cell, ("b",) if cell.type == "th" else ()), style)


def _column_widths(rows: list[list[Node]], width: float) -> list[float]:
    """Narrow columns get what their text needs, and the wide ones share the rest."""
    needed = [max(map(_unwrapped_width, column)) + 2 * _CELL_PADDING + 1 for column in zip(*rows, strict=True)]
    if width / len(needed) < 2 * _CELL_PADDING + 2 * _BODY.fontSize:
        raise Invalid(Problem("bad_value", f"A table of {len(needed)} columns does not fit the page.", ("template",)))
    widths, left = list(needed), width
    for done, column in enumerate(sorted(range(len(needed)), key=needed.__getitem__)):
        widths[column] = min(needed[column], left / (len(needed) - done))
        left -= widths[column]
    return [each + left / len(widths) for each in widths]


def _unwrapped_width(cell: Node) -> float:
    text = "".join(each.content for each in cell.walk() if each.type == "text")
    return max(pdfmetrics.stringWidth(line, _FACES[1], _BODY.fontSize) for line in text.split("\n"))


def _markup(node: Node, tags: tuple[str, ...] = ()) -> str:
    """A node's text in the markup of the library's paragraphs. No tag stays open across a line break."""
    if node.type == "text":
        opened, closed = "".join(f"<{tag}>" for tag in tags), "".join(f"</{tag}>" for tag in reversed(tags))
        lines = (html.escape(_printable(line), quote=False) for line in node.content.split("\n"))
        return "\n".join(line and opened + line + closed for line in lines)
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    return "".join(_markup(child, tags + _INLINE_TAGS.get(node.type, ())) for child in node.children)


def _printable(text: str) -> str:
    """Refuses a letter that would come out as a box, or in the wrong order."""
    text = unicodedata.normalize("NFC", text).translate(_GEORGIAN_CAPITALS).replace("\t", " ")
    text = "".join(each for each in text if unicodedata.category(each) not in ("Cc", "Cf"))
    for each in set(text):
        if not each.isspace() and (ord(each) not in _PRINTABLE or unicodedata.bidirectional(each) in ("R", "AL")):
            scripts = "Latin, Greek, Cyrillic, Armenian and Georgian"
            raise Invalid(Problem("bad_value", f"`{each}` (U+{ord(each):04X}) cannot be printed. {scripts} can."))
    return text
