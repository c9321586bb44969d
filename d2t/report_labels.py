"""Topic labels, and the four F1 scores built on them: Yan & Zhu, appendix A.2 and section 3.1.

Each sentence gives its entities (E), the relations between them (ER), and both again with the
sentence's sentiment (S-E, S-ER). A text's labels are the union over its sentences.

Nobody has marked entities in the corpus. As in FR2KG's own baseline, the tagger learns from
where seed names occur in it, and then finds names that the list lacks. The word lists come
first; the code starts at "The labeller".
"""

import json
import logging
import math
import pickle
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.batching import pad
from d2t.bert import Bert, read_safetensors
from d2t.config import LABEL_KINDS, ReportConfig, TrainConfig
from d2t.crf import UNIT, Span, Tagger
from d2t.files import (
    REPORT_TOYS,
    UserError,
    fetch_bytes,
    json_object,
    json_values,
    read_lines,
    read_rows,
    read_text,
    write_atomic,
)
from d2t.prose import HAN, split_sentences
from d2t.report_data import TOY_SEEDS, Pairs, character_pairs
from d2t.runs import cache_folder, cached, fingerprint, from_bytes
from d2t.text_scores import Tally, percentage, totals
from d2t.training import fit
from d2t.vocab import PAD, Vocab

# ---- Word lists: the schema, seed names, sentiment cues, and the words around figures.
#
# The 10 entity types and 19 relations are FR2KG's (Wang et al. 2021), as listed in appendix A.2
# of Yan & Zhu. The names, trigger words and cues are this project's own, and are model-labelled.
# They cover macroeconomic news, the paper's domain, and news of listed companies.

# The English name of each type, and FR2KG's.
CHINESE_TYPES = {
    "Industry": "行业", "Organization": "机构", "Report": "研报", "Risk": "风险", "Person": "人物",
    "Product": "产品", "Service": "业务", "Brand": "品牌", "Article": "文章", "Indicator": "指标",
}  # fmt: skip
TYPES = list(CHINESE_TYPES)

# (subject type, relation, object type, trigger). Two entities in one sentence are related where
# the schema allows. Where it allows several relations, or one either way, a trigger must be there.
RELATIONS = [
    ("Industry", "subordinate of", "Industry", "子行业|细分|属于|其中"),
    ("Organization", "belongs to", "Industry", ""),
    ("Report", "concerns", "Industry", ""),
    ("Industry", "has", "Risk", ""),
    ("Organization", "has", "Risk", ""),
    ("Organization", "affiliated with", "Organization", "子公司|旗下|下属|控股股东|隶属"),
    ("Organization", "invests in", "Organization", "投资|参股|增资|入股|持有"),
    ("Organization", "merges with", "Organization", "收购|并购|合并|重组"),
    ("Organization", "customer of", "Organization", "客户|供货|供应商|订单"),
    ("Person", "works for", "Organization", ""),
    ("Person", "invests in", "Organization", "增持|认购|持股|出资"),
    ("Report", "concerns", "Organization", ""),
    ("Organization", "sells", "Product", ""),
    ("Organization", "purchases", "Product", "采购|购买|进口"),
    ("Organization", "provides", "Service", ""),
    ("Organization", "has", "Brand", ""),
    ("Product", "belongs to", "Brand", ""),
    ("Organization", "publishes", "Article", ""),
    ("Report", "uses", "Indicator", ""),
]

SEEDS = {
    "Indicator": """
        GDP CPI PPI PMI M1 M2 LPR MLF 国内生产总值 经济增速 通胀 通货膨胀 核心通胀 物价 失业率 就业
        非农就业 工业增加值 固定资产投资 基建投资 房地产投资 制造业投资 社会消费品零售总额 社零
        出口 进口 贸易顺差 外汇储备 外汇占款 汇率 人民币汇率 美元指数 利率 基准利率 存款准备金率
        国债收益率 社融 社会融资规模 新增贷款 信贷 货币供应量 流动性 财政收入 财政支出 财政赤字
        赤字率 居民收入 房价 油价 发电量 用电量 工业企业利润 库存 新订单 内需 外需 杠杆率 营业收入
        营收 销售收入 主营业务收入 净利润 归母净利润 扣非净利润 营业利润 利润总额 毛利率 净利率
        毛利 每股收益 EPS PE PB ROE 市盈率 市净率 净资产收益率 净资产 总资产 市值 估值 目标价
        股息率 分红 现金流 经营性现金流 费用率 期间费用率 销售费用 管理费用 财务费用 研发费用
        研发投入 销售费用率 管理费用率 资产负债率 应收账款 存货 预收账款 合同负债 投资收益 资产减值
        资本开支 产能 产量 销量 产能利用率 市场份额 市占率 渗透率 在手订单 均价 客单价 净息差
        不良率 拨备覆盖率 资本充足率 保费收入 销售面积 土地储备 客座率 吞吐量 装机容量
    """,
    "Industry": """
        制造业 服务业 农业 工业 建筑业 金融业 房地产 地产 银行业 保险业 证券行业 券商 钢铁 煤炭
        有色金属 石化 化工 建材 电力 火电 水电 核电 风电 光伏 新能源 新能源汽车 储能 汽车
        汽车零部件 家电 食品饮料 白酒 乳制品 医药 医疗器械 中药 生物医药 半导体 消费电子 通信
        计算机 软件 互联网 传媒 游戏 军工 航空 航运 港口 铁路 高速公路 物流 快递 零售 百货 旅游
        酒店 餐饮 纺织服装 家居 造纸 养殖 环保 机械 工程机械 教育 人工智能 云计算 基建
    """,
    "Organization": """
        公司 央行 人民银行 中国人民银行 美联储 欧央行 欧洲央行 日本央行 英国央行 国务院 政治局
        统计局 国家统计局 财政部 发改委 国家发改委 商务部 工信部 住建部 海关总署 外管局 证监会
        银监会 银保监会 保监会 国资委 能源局 医保局 药监局 上交所 深交所 欧盟 欧佩克 OPEC IMF
        世界银行 美国劳工部 商业银行 地方政府 工商银行 建设银行 招商银行 中国平安 中信证券 中国石油
        中国石化 国家电网 中国移动 中国电信 中国联通 华为 腾讯 阿里巴巴 京东 百度 小米 苹果 特斯拉
        比亚迪 宁德时代 万科 保利地产 格力电器 美的集团 贵州茅台 恒瑞医药 上汽集团 宝钢股份
        中国神华 三一重工
    """,
    "Risk": """
        经济下行 经济衰退 债务危机 金融危机 主权债务 信用风险 违约风险 流动性风险 汇率波动 通胀压力
        通缩 滞胀 贸易摩擦 贸易战 地缘政治 疫情 疫情反复 政策风险 政策收紧 监管趋严 资本外流
        资产泡沫 产能过剩 需求不及预期 需求下滑 竞争加剧 价格战 原材料价格上涨 原材料价格波动
        成本上升 商誉减值 食品安全 安全事故 研发失败 进度不及预期
    """,
    "Person": """
        周小川 易纲 潘功胜 温家宝 李克强 习近平 伯南克 耶伦 鲍威尔 格林斯潘 德拉吉 拉加德 黑田东彦
        奥巴马 特朗普 拜登 默克尔 巴菲特 马斯克 马云 马化腾 任正非 雷军 董明珠 王传福 王石 董事长
        总经理 实际控制人
    """,
    "Product": """
        原油 天然气 成品油 动力煤 焦炭 铁矿石 钢材 螺纹钢 水泥 玻璃 黄金 电解铝 稀土 碳酸锂 猪肉
        生猪 粮食 大豆 玉米 棉花 饲料 化肥 尿素 农药 纯碱 PVC 涤纶 轮胎 多晶硅 硅片 组件 逆变器
        锂电池 动力电池 正极材料 芯片 面板 PCB 手机 服务器 机器人 乘用车 商用车 重卡 客车 挖掘机
        发动机 空调 冰箱 洗衣机 啤酒 葡萄酒 调味品 奶粉 疫苗 原料药 创新药 仿制药 化妆品 商品房
        国债 地方债 信用债 理财产品
    """,
    "Service": """
        经纪业务 投行业务 资管业务 自营业务 信用业务 财富管理 零售业务 对公业务 中间业务 寿险 财险
        海外业务 出口业务 电商 线上业务 直营 加盟 云服务 系统集成 工程总承包 EPC 运营服务 物业管理
        融资租赁 供应链 广告业务 检测服务 医疗服务 污水处理 垃圾焚烧 免税 CDMO CRO 逆回购 再贷款
        公开市场操作
    """,
    "Brand": """
        茅台 五粮液 泸州老窖 汾酒 洋河 青岛啤酒 伊利 蒙牛 海天 双汇 格力 美的 海尔 海信 苏泊尔 安踏
        李宁 同仁堂 云南白药 片仔癀 奔驰 宝马 奥迪 丰田 哈弗 天猫 抖音 微信 iPhone
    """,
    "Article": """
        年报 半年报 中报 季报 一季报 三季报 年度报告 半年度报告 业绩预告 业绩快报 招股说明书
        股权激励计划 政府工作报告 货币政策执行报告 会议纪要 议息声明 五年规划 指导意见 征求意见稿
        白皮书
    """,
    "Report": "深度报告 点评报告 研究报告 策略报告 调研报告 前期报告 宏观周报",
}

# These join them if the reports are in English. In each list, "_" stands for a space.
ENGLISH_SEEDS = {
    "Indicator": """
        revenue revenues sales earnings profit profits net_income operating_income margin margins
        gross_margin operating_margin cash_flow free_cash_flow dividend buyback debt leverage
        capex capacity production output volume volumes demand supply orders backlog inventory
        market_share guidance valuation price_target costs prices inflation unemployment wages
        employment interest_rates exchange_rate exports imports deficit liquidity yields EBITDA
    """,
    "Industry": """
        manufacturing retail banking insurance energy utilities mining chemicals construction
        housing real_estate autos airlines shipping logistics software semiconductors telecoms
        media healthcare pharmaceuticals agriculture tourism technology
    """,
    "Organization": "Fed Federal_Reserve ECB Bank_of_England Bank_of_Japan Treasury SEC",
    "Risk": """
        recession slowdown competition regulation litigation tariffs default downgrade shortage
        price_war volatility oversupply
    """,
    "Product": "oil gas coal steel copper gold chips batteries smartphones vaccines bonds",
    "Service": "advertising cloud e-commerce subscriptions lending wealth_management",
}
ENGLISH_ANNOUNCER = (
    r"\b(?!(?:The|It|He|She|They|We)\b)((?:[A-Z][\w&]+ ){0,3}[A-Z][\w&]+) "
    r"(?:said|says|reported|reports|announced|announces|posted|posts)\b"
)

# No list holds every company. News names one just before its verb or its ticker; these patterns
# gather more seeds from the training texts.
ANNOUNCER = (
    r"(?:^|[，。：；])([\u4e00-\u9fff]{3,5}?)"
    r"(?:[（(]\d{6}|(?:[今昨近]日|日前)?(?:发布|公告|披露|公布))"
)
NOT_A_NAME = (
    "公司|[日月年晚的了已并还也在于据其该此将曾]"
    "|同时|事件|业绩|近期|最新|正式|根据|我们|董事|股东|首次|陆续|报告|公告|预"
)

# A cue counts for or against its sentence. The longest wins: 亏损收窄 is not read as 亏损.
POSITIVE = """
    增长 上升 上涨 提升 提高 改善 回升 回暖 复苏 反弹 好转 向好 企稳 走强 强劲 旺盛 景气 繁荣 高增
    大增 预增 同比增 翻倍 翻番 扭亏 减亏 亏损收窄 降幅收窄 盈利 预盈 创新高 新高 超预期 超出预期
    好于预期 高于预期 优于 利好 受益 看好 乐观 领先 龙头 优势 突破 中标 签约 签订 获批 获得 增持
    回购 买入 推荐 上调 增厚 涨停 大涨 稳健 亮眼 靓丽 放量 投产 战略合作 成本下降 费用率下降
    失业率下降 不良率下降 风险可控 撤销退市风险警示 摘帽 rose rise grew growth improve improved
    strong gain beat upgrade buy recovery
"""
NEGATIVE = """
    下降 下滑 下跌 回落 减少 萎缩 放缓 恶化 衰退 低迷 疲软 疲弱 走弱 承压 拖累 下行 亏损 预亏 首亏
    续亏 转亏 巨亏 预减 预降 同比降 同比减 大降 锐减 腰斩 负增长 新低 不及预期 低于预期 利空 悲观
    担忧 风险 危机 压力 冲击 过剩 加剧 违约 逾期 减值 减持 卖出 下调 跌停 大跌 暴跌 闪崩 处罚 罚款
    被罚 立案 违规 违法 涉嫌 造假 诉讼 起诉 被诉 冻结 平仓 退市 问询 警示 谴责 停产 破产 终止 失败
    事故 辞职 失联 被查 召回 成本上升 成本上涨 费用率上升 失业率上升 不良率上升 亏损扩大 fell fall
    drop decline weak loss hurt shrink miss downgrade sell recession
"""
NEGATION = r"(?:不|未|没有|无|难以|不会|不再|未能|\bnot |\bno )$"

# The rest tells `report_writing` what a figure is said of. In each list, "_" stands for a space.
# Indicators with several names, one to a line. Each of SEEDS' indicators is also known.
SYNONYMS = """
    收入 营收 营业收入 营业总收入 总收入 主营业务收入 销售收入 销售额 revenue turnover sales
    利润 净利 净利润 归母净利润 纯利 盈利 业绩 profit net_profit net_income earnings
    每股收益 每股盈利 每股盈余 每股净利润 eps earnings_per_share
    营业利润 经营利润 operating_profit operating_income
    利润总额 税前利润 pretax_profit pre-tax_profit
    亏损 净亏损 loss losses
    毛利 毛利润 gross_profit
    毛利率 gross_margin
    净利率 净利润率 利润率 margin net_margin profit_margin
    市盈率 pe p/e
    市净率 pb
    净资产收益率 roe
    目标价 目标价格 target price_target target_price
    股价 share_price stock_price shares_closed
    价格 售价 单价 均价 发行价 price
    销量 销售量 sales_volume deliveries
    市场份额 市占率 市场占有率 market_share
    股权 股份 股票 持股 stake
    分红 股息 派息 红利 派现 dividend
    现金流 现金流量 现金流净额 cash_flow
    国内生产总值 gdp
    居民消费价格 cpi
    募资 募集资金 融资
    租金 房租 rent
    成本 cost
    增发 定增
    增持
    减持
    增资
    投资 投资额 总投资 出资 investment invest invested
"""
# What a figure does. After a word of "level", as in "rose to 5%", it is no change but a level.
MOVES = {
    "up": """
        增 增长 增加 增速 增幅 增长率 上升 上涨 涨 涨幅 提升 提高 上调 回升 攀升 rose rise risen
        rising grew grow grown growth growing up increase increased gain gained climbed jump jumped
        surged soared higher improved raised
    """,
    "down": """
        减 降 跌 下降 下滑 下跌 减少 降低 降幅 跌幅 回落 下调 萎缩 收窄 负增长 fell fall fallen
        falling down drop dropped decline declined decrease decreased shrank shrink lower slid
        slipped plunged cut
    """,
    "level": "至 到 to from",
}
# Figures differ if both texts give one of these, and not the same one. "/" separates the values.
CIRCUMSTANCES = {
    "basis": """
        同比 同期 year_on_year year-on-year year-over-year yoy / 环比 quarter_on_quarter
        quarter-on-quarter month_on_month month-on-month qoq
    """,
    "period": """
        一季 1季 q1 1q first_quarter first-quarter / 二季 2季 q2 2q second_quarter second-quarter /
        三季 3季 q3 3q third_quarter third-quarter / 四季 4季 q4 4q fourth_quarter fourth-quarter /
        上半年 半年度 h1 1h first_half first-half / 下半年 h2 2h second_half second-half / 前三季
        前3季 1-3季 1~3季 / 全年 annual full-year
    """,
}
FORECASTS = """
    预计 预测 预告 预增 预减 有望 将 拟 计划 明年 未来 expect expected forecast will would should
    plan guidance estimate next
"""
# A figure for a part is not the figure for the whole, nor for another part.
PARTS = """
    海外 境外 国外 overseas / 国内 境内 domestic / online / 母公司 / 子公司 subsidiary / 扣非
    非经常性 adjusted / 占 占比 比重 / 复合 compound / 行业 industry
"""
# Words that name nothing.
FILLER_WORDS = """
    公司 本公司 上市公司 集团 我们 认为 其 其中 该 本 本次 此次 实现 完成 录得 取得 获得 达 达到
    高达 为 是 约 约为 大约 近 超 超过 逾 仅 共 合计 累计 总计 总 总额 金额 规模 整体 综合 平均
    分别 均 也 亦 则 但 而 且 并 已 仍 再 又 了 在 于 由 从 以 对 与 和 及 较 比 相比 去年 上年
    今年 本期 当期 报告期 报告期内 期内 期间 年 月 日 年度 季度 度 第 前 单 末 年末 年初 年报
    一季报 三季报 季报 中报 报 大 大幅 小幅 微 略 明显 显著 快速 强劲 继续 进一步 保持 维持 幅度
    水平 左右 以上 以下 之间 不超过 不低于 不少于 人民币 归属 归属于 归属母公司 归属于母公司 股东
    所有者 基本 摊薄 全面 对应 折合 公告 显示 公布 发布 披露 各类 各型 按照 来自 目前 同时 此外
    方面 来看 变动 a an the its their our his her this that these it we they is are was were be
    been has have had of in on at by for with and or but as while which said say came stood about
    around nearly roughly some over under more less than just only also company firm group total
    overall quarterly year quarter last strong weak solid see saw think note hit s
"""
FILLERS = frozenset(FILLER_WORDS.split())

# ---- The labeller

log = logging.getLogger(__name__)

F1_NAMES = ("entity_f1", "entity_sentiment_f1", "relation_f1", "relation_sentiment_f1")
HUB = "https://huggingface.co"
# With any other value for one of these, the weights would load but the vectors would be wrong.
STANDARD_BERT = {
    "model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute",
    "is_decoder": False,
}  # fmt: skip

Labels = dict[str, set[str]]  # for each of LABEL_KINDS, such as {"净利润|Indicator|positive"}
Seeds = dict[str, int]  # name -> index into TYPES


def read_seeds(path: Path) -> dict[str, list[str]]:
    """FR2KG's entities.json: a list of names for each type, by its Chinese or English name."""
    text, example = read_text(path), '{"Organization": ["Copper Foods"], "Indicator": ["profit"]}'
    if [type(value) for value in json_values(text, path)] != [dict]:
        raise UserError(f"{path}: must hold a single JSON object, such as {example}")
    english = {name.lower(): en for en, zh in CHINESE_TYPES.items() for name in (en, zh)}
    seeds: dict[str, list[str]] = {}
    # Read as pairs, since a dict would keep only the last list of a key that is repeated.
    for key, names in json.loads(text.strip(), object_pairs_hook=tuple):
        kind = english.get(key.strip().lower())
        if kind is None:
            raise UserError(f"{path}: {key[:20]!r} is no entity type; use {', '.join(TYPES)}")
        if not isinstance(names, list) or any(type(name) not in (str, int) for name in names):
            raise UserError(f"{path}: {key!r} must be a flat list of names, as in {example}")
        seeds.setdefault(kind, []).extend(str(name).strip() for name in names)
    types = Counter(name for names in seeds.values() for name in set(names))
    if shared := sorted(name for name, count in types.items() if count > 1):
        log.warning(
            "%s: %d names, such as %r, are under several types and keep only one",
            path,
            len(shared),
            shared[0],
        )
    return seeds


def own_seeds(pairs: Pairs) -> dict[str, list[str]]:
    """Our list, with the companies that the training news announces."""
    if pairs.source in REPORT_TOYS:
        return TOY_SEEDS
    seeds = {kind: names.split() for kind, names in SEEDS.items()}
    announcer = ANNOUNCER
    if sum(bool(HAN.search(pair.report)) for pair in pairs["train"]) < len(pairs["train"]) / 2:
        announcer = ENGLISH_ANNOUNCER
        for kind, names in ENGLISH_SEEDS.items():
            seeds[kind] += [name.replace("_", " ") for name in names.split()]
    announcers = {name for pair in pairs["train"] for name in re.findall(announcer, pair.news)}
    found = sorted(name for name in announcers if not re.search(NOT_A_NAME, name))
    return seeds | {"Organization": found + seeds["Organization"]}


class Matcher:
    """Finds seed names in a sentence: the longest at each place, in whole units."""

    def __init__(self, seeds: Seeds) -> None:
        self.types = {tuple(UNIT.findall(name)): kind for name, kind in seeds.items()}
        self.lengths: dict[str, list[int]] = {}  # of the names that start with a unit, descending
        for units in sorted(filter(None, self.types), key=len, reverse=True):
            if len(units) not in self.lengths.setdefault(units[0], []):
                self.lengths[units[0]].append(len(units))

    def __call__(self, sentence: str) -> list[Span]:
        units, spans, free = tuple(UNIT.findall(sentence)), [], 0
        for start, unit in enumerate(units):
            for length in self.lengths.get(unit, ()) if start >= free else ():
                if (name := units[start : start + length]) in self.types:
                    free = start + len(name)
                    spans.append(Span(start, free, self.types[name]))
                    break
        return spans


def relations(entities: list[tuple[str, str]], sentence: str) -> Iterator[str]:
    """The triples that the schema allows among one sentence's (name, type) pairs."""
    # Departure: in FR2KG the report is itself an entity, named by its title. These texts have no
    # titles, so every sentence has "this report" in it.
    everyone = [("this report", "Report"), *entities]
    present = {kind for _, kind in everyone}
    for subject, relation, object_, trigger in RELATIONS:
        if {subject, object_} <= present and re.search(trigger, sentence):
            for (i, (a, a_type)), (j, (b, b_type)) in permutations(enumerate(everyone), 2):
                # Between two of one type, the first named is the subject.
                if (a_type, b_type) == (subject, object_) and (subject != object_ or i < j):
                    yield f"{a}|{relation}|{b}"


@dataclass
class Labeller:
    """Gives a text its topic labels, from the seeds, the tagger and the sentiment model."""

    matcher: Matcher
    tagger: Tagger
    sentiment: dict[str, float] | None  # learned weights; None for the cues

    def entities(self, sentences: list[str]) -> Iterator[list[tuple[str, str]]]:
        """Each sentence's (name, type) pairs, in order: the seeds, and what the tagger adds."""
        for sentence, tagged in zip(sentences, self.tagger.tag(sentences), strict=True):
            spans, units = self.matcher(sentence), list(UNIT.finditer(sentence))
            spans += [t for t in tagged if all(t.end <= s.start or s.end <= t.start for s in spans)]
            names = (
                (sentence[units[a].start() : units[b - 1].end()], TYPES[k])
                for a, b, k in sorted(spans)
            )
            yield [(n, t) for n, t in dict.fromkeys(names) if self.is_credible(n)]

    def is_credible(self, name: str) -> bool:
        """The tagger's word is not taken for one character, a fragment or a function word."""
        lower = name.isascii() and name.islower()
        doubtful = len(name) < (4 if lower else 2) or (name.isascii() and name.lower() in FILLERS)
        return not doubtful or tuple(UNIT.findall(name)) in self.matcher.types

    def label(self, texts: list[str]) -> list[Labels]:
        owned = [
            (i, sentence) for i, text in enumerate(texts) for sentence in split_sentences(text)
        ]
        labels: list[Labels] = [{kind: set() for kind in LABEL_KINDS} for _ in texts]
        for (i, sentence), entities in zip(
            owned, self.entities([s for _, s in owned]), strict=True
        ):
            feeling = polarity(sentence, self.sentiment)
            found = {"E": map("|".join, entities), "ER": relations(entities, sentence)}
            for kind, names in found.items():
                for name in names:
                    labels[i][kind].add(name)
                    labels[i][f"S-{kind}"].add(f"{name}|{feeling}")
        return labels

    @property
    def signature(self) -> str:
        weights = (tensor.cpu().numpy().tobytes() for tensor in self.tagger.state_dict().values())
        rules = RELATIONS, self.sentiment or CUES, self.matcher.types
        return f"labeller:{fingerprint([*rules, *weights])[:8]}"

    def label_split(self, pairs: Pairs, split: str) -> list[tuple[Labels, Labels]]:
        """The labels of each pair's news and of its report, from the cache if they are in it."""

        def build() -> list[Labels]:
            log.info("labelling %s, %s", pairs.source, split)
            return self.label([text for pair in pairs[split] for text in pair])

        key = fingerprint([pairs.fingerprint(split), self.signature], ["report_labels"])
        found = cached(f"labels-{key}", build)
        return list(zip(found[::2], found[1::2], strict=True))


def train_tagger(
    texts: list[str], matcher: Matcher, bert: Bert | None, device: torch.device
) -> Tagger:
    torch.manual_seed(0)
    units = Vocab.count((unit for text in texts for unit in UNIT.findall(text)), min_count=3)
    tagger = Tagger(units, len(TYPES), bert).to(device)
    sentences = (sentence for text in texts for sentence in split_sentences(text))
    # A sentence without any seed may still have names; it would teach that they are not.
    examples = [(sentence, spans) for sentence in sentences if (spans := matcher(sentence))]
    if not examples:
        raise UserError("no seed name occurs in the training texts; give your own with --seeds")
    steps = min(max(len(examples) // 32, 100), 800)
    config = TrainConfig(max_steps=steps, batch_size=32, learning_rate=1e-2, precision="fp32")
    fit(tagger, lambda some: [examples[i] for i in some], [len(s) for s, _ in examples], config)
    return tagger


def model_folder(name: str) -> Path:
    """The folder itself, or one in the cache into which the hub's model has been downloaded."""
    if Path(name).is_dir():
        return Path(name)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise UserError(f"{name}: no such folder; give a BERT's folder, or its name on {HUB}")
    folder = cache_folder() / "hub" / name
    if not (folder / "config.json").exists():
        # config.json is written last, so a folder that has it is whole.
        needs = [
            ["vocab.txt"],
            ["tokenizer_config.json", ""],
            ["model.safetensors", "pytorch_model.bin"],
            ["config.json"],
        ]
        advice = f"download the model yourself and give its folder instead of {name}"
        for choices in needs:
            for file in choices:
                url = f"{HUB}/{name}/resolve/main/{file}"
                if file and (data := fetch_bytes(url, advice, optional=file != choices[-1])):
                    write_atomic(folder / file, data)
                    break
    return folder


def load_bert(name: str) -> Bert:
    """A published BERT, from its folder or by its name on the hub."""
    folder = model_folder(name)
    options = folder / "tokenizer_config.json"
    lower_case = json_object(options).get("do_lower_case", True) if options.exists() else True
    tokens = read_lines(folder / "vocab.txt")
    # bert-base-chinese is published as cased but has no capitals, so it could not read "GDP".
    lower_case = lower_case or not any(re.fullmatch("[A-Z][A-Za-z]*", t) for t in tokens)
    about = json_object(folder / "config.json") | {"tokens": tokens, "lower_case": lower_case}
    for setting, usual in STANDARD_BERT.items():
        if about.get(setting, usual) != usual:
            raise UserError(
                f"{folder / 'config.json'}: {setting} is {about[setting]!r}, and only {usual!r} is "
                "supported; try google-bert/bert-base-chinese"
            )
    try:
        bert = Bert(about)
        if (folder / "model.safetensors").exists():
            bert.load_published(read_safetensors((folder / "model.safetensors").read_bytes()))
        else:
            bert.load_published(from_bytes((folder / "pytorch_model.bin").read_bytes()))
    except (KeyError, ValueError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise UserError(
            f"{folder}: damaged, or not a standard BERT ({error!r:.80}); fetch it again"
        ) from None
    return bert


def bert_fingerprint(bert: Bert) -> str:
    sums = [round(weights.double().sum().item(), 3) for weights in bert.parameters()]
    return fingerprint([bert.about, sums], ["bert"])


def load_labeller(
    pairs: Pairs, config: ReportConfig, bert: Bert | None, device: torch.device
) -> Labeller:
    """The labeller of a data set's training split: from the cache, or trained now."""
    listed = read_seeds(Path(config.seeds)) if config.seeds else own_seeds(pairs)
    seeds = {name: TYPES.index(kind) for kind, names in listed.items() for name in names}
    labelled = config.sentiment and read_labelled(
        read_text(Path(config.sentiment)), config.sentiment
    )
    matcher = Matcher(seeds)
    reports = [pair.report for pair in pairs["train"][:: 1 + len(pairs["train"]) // 200]]
    if 0 < (share := fmean(bool(matcher(report)) for report in reports)) < 0.5:
        log.warning(
            "only %.0f%% of the reports have a seed name, so their topics and the topic F1s will "
            "mean little; give names from your field with --seeds", 100 * share,
        )  # fmt: skip

    def build() -> dict[str, Any]:
        log.info("training the entity tagger, once for this data set")
        tagger = train_tagger(
            [text for pair in pairs["train"] for text in pair], matcher, bert, device
        )
        sentiment = learn(labelled) if labelled else None
        return {
            "units": tagger.units.tokens,
            "weights": tagger.state_dict(),
            "sentiment": sentiment,
        }

    inputs = [pairs.fingerprint("train"), seeds, labelled, bert and bert_fingerprint(bert)]
    saved = cached(f"labeller-{fingerprint(inputs, ['report_labels'])}", build)
    tagger = Tagger(Vocab(saved["units"]), len(TYPES), bert)
    tagger.load_state_dict(saved["weights"])
    return Labeller(matcher, tagger.to(device), saved["sentiment"])


def topic_tallies(stated: list[Labels], gold: list[Labels], prefix: str = "") -> list[Tally]:
    """Micro-F1 for each kind of label:  2 * shared / (stated + gold), summed over the texts."""
    tallies = []
    for kind, name in zip(LABEL_KINDS, F1_NAMES, strict=True):
        both = [(ours[kind], theirs[kind]) for ours, theirs in zip(stated, gold, strict=True)]
        shared, total = [2 * len(a & b) for a, b in both], [len(a) + len(b) for a, b in both]
        tallies.append(percentage(prefix + name, shared, total))
        if not any(total):
            log.warning("%s%s is undefined: neither side has a label of that kind", prefix, name)
    return tallies


def topic_scores(stated: list[Labels], gold: list[Labels], prefix: str = "") -> dict[str, Any]:
    """Those F1s, over all the texts."""
    return totals(topic_tallies(stated, gold, prefix))


# ---- The sentiment of a sentence: appendix A.2 of Yan & Zhu.
#
# P(positive) is the sigmoid of a sum of weights. As in the paper, a sentence is positive or
# negative only if that is more than 0.9 sure, and is neutral otherwise.
#
# Departure: the paper asks Baidu's Senta, which is not a pip install. Our weights come from a
# list of cues, or are learned from the user's labelled sentences by logistic regression.

THRESHOLD = 0.9
CUE_WEIGHT = 2.5  # sigmoid(2.5) = 0.92, so one cue that nothing contradicts is just enough
CUES = dict.fromkeys(POSITIVE.split(), CUE_WEIGHT) | dict.fromkeys(NEGATIVE.split(), -CUE_WEIGHT)
CUE = re.compile(
    "|".join(rf"\b{c}\b" if c.isascii() else c for c in sorted(CUES, key=len, reverse=True))
)
LABELS = {"positive": 1.0, "pos": 1.0, "1": 1.0, "neutral": 0.5}
LABELS |= {"negative": 0.0, "neg": 0.0, "0": 0.0, "-1": 0.0}


def features(text: str) -> list[str]:
    return list(map(str, character_pairs(text)[0].tolist()))


def log_odds(sentence: str, learned: dict[str, float] | None) -> float:
    if learned is not None:
        return sum(learned.get(pair, 0.0) for pair in features(sentence))
    text = sentence.lower()
    return sum(
        CUES[cue[0]]
        * (-1 if re.search(NEGATION, text[max(0, cue.start() - 5) : cue.start()]) else 1)
        for cue in CUE.finditer(text)
    )


def polarity(sentence: str, learned: dict[str, float] | None = None) -> str:
    odds = log_odds(sentence, learned)
    sure = abs(odds) > math.log(THRESHOLD / (1 - THRESHOLD))
    return "neutral" if not sure else "positive" if odds > 0 else "negative"


class LogisticRegression(nn.Module):
    """One weight for each feature. Their sum is the log-odds that a sentence is positive."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(features, 1))

    def forward(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        features, labels = batch  # (B, N), (B,)
        logits = F.embedding(features, self.weights, padding_idx=PAD).sum(dim=(1, 2))
        return {"loss": F.binary_cross_entropy_with_logits(logits, labels)}


def read_labelled(text: str, name: str) -> list[tuple[str, float]]:
    """The rows of a `text,label` CSV, with each label as P(positive)."""
    rows = read_rows(text, name, ["text", "label"])
    for place, row in rows:
        if row["label"].lower() not in LABELS:
            raise UserError(
                f"{place}: label {row['label'][:20]!r}; use positive, negative or neutral"
            )
    if {"0", "-1"} <= {row["label"] for _, row in rows}:
        raise UserError(f"{name}: has both 0 and -1 as labels; write neutral and negative instead")
    return [(row["text"], LABELS[row["label"].lower()]) for _, row in rows]


def learn(examples: list[tuple[str, float]]) -> dict[str, float]:
    """A weight for each pair of characters."""
    pairs = Vocab.count(pair for text, _ in examples for pair in features(text))
    rows = [torch.tensor([pairs[p] for p in features(t)] or [PAD]) for t, _ in examples]
    labels, model = torch.tensor([label for _, label in examples]), LogisticRegression(len(pairs))
    config = TrainConfig(max_steps=600, batch_size=64, learning_rate=0.05, weight_decay=0.02)
    # Not sorted by length, which goes with the label.
    fit(model, lambda some: (pad([rows[i] for i in some]), labels[some]), [0] * len(rows), config)
    weights = model.weights.flatten().tolist()
    return {pair: weights[i] for pair, i in pairs.ids.items()}
