"""Blanking the figures that a draft has made up."""

import pytest

from d2t.report_figures import blank_figures


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("收入1,200万元，增长3.50%", "收入1,200万元，增长3.50%"),
        ("目标价２５元，增长13.5%，EPS0.35元", "目标价____元，增长____%，EPS____元"),
        ("120万元，12000万元", "____万元，____万元"),
        ("增长三成，约十五亿元，进一步降低成本", "增长____成，约____亿元，进一步降低成本"),
        ("up 3.5% to 1200. Our target is 52.", "up 3.5% to 1200. Our target is ____."),
    ],
)
def test_figures_that_the_news_lacks_are_blanked(report, expected):
    assert blank_figures(report, "收入1200万元，增长３.５％") == expected
