"""Blanking the figures that a draft has made up. Brackets mark those that must go."""

import re
import time

import pytest

from d2t.report_writing import BLANK, blank_figures, number_value

NEWS = {
    "results": "6月18日公告：2021年上半年收入3.6亿元，同比增长３０.５％；"
    "净利润4,200万元，同比下降8%，每股收益0.35元。海外销量七千台，租金上涨百分之四十。",
    "macro": "5月CPI同比上涨2.1%，水泥产量增长6%，钢材产量增长9%。出口和进口分别增长7%和4%。",
    "deal": "2019-03-07，公司拟投资800万美元，收购甲乙科技55%股权，预计净利润增长50%-70%。",
    "english": "On May 9, 2021 Copper Foods said its annual profit rose 17% to $1.2 billion. "
    "Rents fell twenty-five percent, and it opened 40 stores.",
}
DRAFTS = {
    "results": """
        营收36000万元，较去年同期增长30.50% | 实现营业收入三点六亿 | 净利0.42亿元，同比-8%
        EPS0.35元
        收入[3.6]万元 | 收入[3.6]亿美元 | 净利润[3.6]亿元 | 目标价[0.35]元 | 给予[18]倍PE
        净利润同比增长[8]% | 净利润环比下降[8]% | 净利润下降[8]个百分点 | 净利润下降至[8]%
        租金涨了四成 | 40%的租金涨幅 | 净利润增长[40]% | 利润增长来自租金上涨40% | 运费上涨[40]%
        海外销量7000辆 | 国内销量[7000]辆 | 销量[7000]辆 | 子公司收入[3.6]亿元
        预计收入增长[30.5]% | [2022]年收入[3.6]亿元 | 下半年收入[3.6]亿元 | 21年上半年收入3.6亿元
        6月18日 | [7]月[18]日 | 二〇二一年六月
        目标价[二点五]元，市值[千]亿，产能[两]万吨，占三分之[一]
        5G、M2、Q3、H1N1、3D、PM2.5、沪深300、1H21
        进一步推进一体化，十分看好十四五，一家三元材料龙头
        1、收入向好；2）成本下降。（3）千万不要追高，三季度有两个看点 | PE[25]x，ROE[15]，装机[5]GW
    """,
    "macro": """
        CPI上涨2.1% | PPI上涨[2.1]% | [4]月CPI上涨[2.1]% | 水泥产量增长6% | 钢材产量增长[6]%
        进口增长4%，出口增长7% | 出口增长[4]% | 上调水泥产量6%
    """,
    "deal": """
        2019年3月7日 | 投资额为800万美元 | 持有55%的股权 | 毛利率[55]% | 预计净利润增长50~70%
    """,
    "english": """
        At Copper Foods, profit rose 17%. | At Birch Wheels, profit rose [17]%.
        Revenue rose [17]%.
        Profit fell [17]%. | We see a 17% rise in profit. | Earnings grew seventeen per cent.
        Profit was 1,200 million dollars. | Profit was $[1.2] million.
        We expect profit to rise [17]%.
        Rents were down 25%. | Wages fell [25]%. | It has forty stores. | It has [40] employees.
        On 9 May 2021 | On June [9], [2020] | Our target is [sixty-five] dollars, or [9] times.
        Our target is [9]. | 1. Profit rose 17%. 2. Buy. | Profit rose [17]% in [2019].
        Profit rose 17% and fell later.
        It is one of the first in 5G and COVID-19 tests in Q3.
    """,
}


@pytest.mark.parametrize(
    ("news", "draft"),
    [(n, d.strip()) for n, drafts in DRAFTS.items() for d in re.split(r"[|\n]", drafts.strip())],
)
def test_a_figure_stays_only_where_the_news_says_the_same(news, draft):
    written = re.sub(r"[][]", "", draft)
    assert blank_figures(written, NEWS[news]) == re.sub(r"\[.*?]", BLANK, draft)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("十五", 15), ("一百零五", 105), ("三亿五千万", 35e7), ("一点五万亿", 15e11),
        ("二〇二〇", 2020), ("1,200.5", 1200.5),
        ("two hundred and ten thousand", 21e4), ("one point five million", 15e5),
    ],
)  # fmt: skip
def test_numerals(text, value):
    assert number_value(text) == value


@pytest.mark.parametrize(
    "piece", ["1", "1,", "5%、", "一", "a1", "one ", "收入1元，", "甲乙", "1.", " "]
)
def test_long_odd_texts_are_quick(piece):
    text, start = piece * (10_000 // len(piece)), time.process_time()
    blank_figures(text, text)
    assert time.process_time() - start < 3
