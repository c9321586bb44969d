"""Tokens and sentences, typed and tokenised."""

import pytest

from d2t.prose import split_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "增长3.5%。|好！| Up 1.5.| Down",
        "业绩增长.|公司盈利;|维持评级.|2019年再涨",
        "增长3.5%.|公司(600519.SH).|排名No.1的茅台",
        "详见www.example.com.cn/a.html或新浪.com的公告.",
        "1.业绩增长...2.毛利率下降",
    ],
)
def test_running_text_is_split_at_the_bars(marked):
    assert split_sentences(marked.replace("|", "")) == [s.strip() for s in marked.split("|")]
