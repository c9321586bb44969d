"""Blanking the figures that a draft has made up.

Extension: a report is full of forecasts and price targets, and the model writes those as
readily as any other word. A reader might act on them.
"""

import re
import unicodedata

BLANK = "____"
NUMERAL = "[零一二两三四五六七八九十百千点]"
# Digits, or Chinese numerals before a unit. 一 alone is mostly the article "a", and is left.
FIGURE = re.compile(
    r"\d+(?:,\d{3})*(?:[.．]\d+)?"
    rf"|(?<=百分之){NUMERAL}+"
    rf"|(?:[二两三四五六七八九十]{NUMERAL}*|一[十百千]{NUMERAL}*|一(?=[亿万倍]))"
    r"(?=[多余]?(?:[亿万元倍吨家台]|成(?![本为长功立])|个?百分点))"
)


def figure_value(figure: str) -> str:
    """One spelling for each figure: 1,200 is 1200, 3.50 is 3.5, and a full-width ２ is 2."""
    plain = unicodedata.normalize("NFKC", figure).replace(",", "")
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def blank_figures(report: str, news: str) -> str:
    """Replace each figure that the news does not have: the model can only have made it up."""
    given = {figure_value(figure) for figure in FIGURE.findall(news)}
    return FIGURE.sub(
        lambda figure: figure[0] if figure_value(figure[0]) in given else BLANK, report
    )
