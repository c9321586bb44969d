"""How z comes to decide a report's topics, and the scores that can tell whether it does."""

from dataclasses import replace

import pytest
import torch
from test_report_model import CONFIGS, build, few_pairs

from d2t.batching import collate
from d2t.config import LABEL_KINDS
from d2t.files import UserError
from d2t.report_data import Pair, Pairs, first_mentions, length_table, name_in
from d2t.report_extensions import TopicPlan, choose_topics
from d2t.report_labels import load_labeller
from d2t.report_task import TopicScorer
from d2t.vocab import BYTES, END, PAD, START, Subwords


def test_a_name_is_one_token_except_inside_a_latin_word():
    names = ["PE", "cash flow", "现金流", "经营性现金流"]
    text = "PE和CAPEX, PEG, cash flow的现金流量，经营性现金流"
    tokens = Subwords.learn([text] * 5, 400, 1, names)
    spelled = [tokens.decode([i]) for i in tokens.encode(text)]
    assert "".join(spelled) == text and [s for s in spelled if s in names] == names


def test_what_a_label_is_about():
    labels = "oil|Product", "oil|Product|positive", "Acme|sells|oil", "Acme|sells|oil|neutral"
    assert set(map(name_in, labels, LABEL_KINDS)) == {"oil"}


def test_a_reports_plan_is_its_first_mentions_in_order():
    assert first_mentions([9, 7, 5, 7, 9, END], [5, 6, 7, END]) == [(7, 1), (5, 2), (END, 5)]


def test_as_many_topics_are_chosen_as_are_expected():
    p = torch.tensor([[0.3, 0.9, 0.4, 0.2], [0.1, 0.1, 0.1, 0.1]])  # 1.8 and 0.4 in all
    assert choose_topics(p).int().tolist() == [[0, 1, 1, 0], [0, 0, 0, 0]]


def test_a_plan_is_in_the_usual_order_and_ends_with_the_end():
    chosen = torch.tensor([[True, False, True], [False, True, False]])
    plans = TopicPlan.arrange(torch.tensor([7, 8, 9]), torch.tensor([30, 40, 10]), chosen, 40)
    assert plans.tolist() == [[[9, 10], [7, 30], [END, 40]], [[8, 40], [END, 40], [PAD, 0]]]


def test_the_next_entry_as_a_loop():
    torch.manual_seed(0)
    plan = torch.tensor([[[5, 2], [6, 9], [7, 11], [END, 20]], [[7, 4], [END, 9], [0, 0], [0, 0]]])
    for _ in range(20):
        history = torch.cat([torch.full((2, 1), START), torch.randint(4, 12, (2, 12))], dim=1)
        fast = torch.stack(TopicPlan.next_entry(plan, history, slice(None)), dim=-1)
        for b in range(2):
            for t in range(13):
                said = history[b, : t + 1].tolist()
                name, due = next(entry for entry in plan[b].tolist() if entry[0] not in said)
                assert fast[b, t].tolist() == [name, due - t]


def test_evidence_for_a_topic_moves_only_its_own_feature_of_z():
    writer, examples = build(CONFIGS["small"])
    model, pair = writer.model, collate(examples[:1])
    q, evidence = model.prior(pair), torch.zeros(1, 7, 1)
    before = model.report_features(q, evidence)
    evidence[0, 6] = 1
    moved = model.report_features(q, evidence).mean != before.mean
    assert moved.flatten().nonzero().tolist() == [[6]]
    assert torch.equal(before.mean.flatten()[7:], q.mean.flatten()[7:])


def test_the_probabilities_undo_the_weighting_of_the_bce(monkeypatch):
    """A topic that counts w times is best predicted by odds w times its true ones."""
    model = build(CONFIGS["small"])[0].model
    share = torch.tensor(model.vocab.frequencies)
    best = torch.zeros(7, requires_grad=True)
    optimizer = torch.optim.LBFGS([best], max_iter=100)

    def loss():
        optimizer.zero_grad()
        bce = torch.nn.BCEWithLogitsLoss(pos_weight=model.pos_weight, reduction="sum")(best, share)
        bce.backward()
        return bce

    optimizer.step(loss)
    monkeypatch.setattr(model.classifier, "forward", lambda _: best[None])
    torch.testing.assert_close(model.topic_probabilities(None)[0], share, atol=1e-3, rtol=0)


def test_a_topic_can_be_turned_on_and_off():
    writer, _ = build(CONFIGS["small"])
    jobs, name = writer.jobs([few_pairs()["valid"][0].news]), writer.topic_names()[2]
    on, off = (writer.draft(jobs, {name: wanted})[0].topics for wanted in (True, False))
    assert on.keys() - off.keys() == {name} and off.items() < on.items()


def test_a_run_without_a_plan_refuses_topics():
    writer, _ = build(CONFIGS["paper"])
    with pytest.raises(UserError, match="--topic-plan"):
        writer.draft(writer.jobs(["news"]), {"profit": True})


def labeller_for(pairs):
    return load_labeller(pairs, replace(CONFIGS["small"], seeds=""), None, torch.device("cpu"))


def test_the_floors_and_the_informative_f1_by_hand():
    # "Revenue" is in every training report, and "dividend" and "margin" in a tenth each.
    reports = ["Its revenue fell."] * 8 + [
        f"Its revenue and {x} fell." for x in ("dividend", "margin")
    ]
    valid = [Pair("", "Its revenue and dividend fell."), Pair("", "Its margin fell.")]
    data = Pairs("x", {"train": [Pair("It fell.", text) for text in reports], "valid": valid})
    scorer = TopicScorer.of(data, data["valid"], labeller_for(data))
    scores = scorer(["Its revenue and dividend fell.", "Its revenue fell."]) | scorer.floors()
    assert scores["entity_f1"] == pytest.approx(200 * 2 / (3 + 3))
    assert scores["informative_entity_f1"] == pytest.approx(200 * 1 / (1 + 2))
    assert scores["floor_entity_f1"] == pytest.approx(200 * 1 / (2 + 3))


def test_english_pairs_get_english_names_and_no_function_words():
    news = "Norvale Steel reported that its revenue rose, and that demand for copper was firm."
    data = Pairs("x", {"train": [Pair(news, "We think that the gross margin is growing.")] * 9})
    (labels,) = labeller_for(data).label([" ".join(data["train"][0])])
    names = {name_in(label, "E") for label in labels["E"]}
    assert names == {"Norvale Steel", "revenue", "demand", "copper", "gross margin"}


def test_reports_that_the_seeds_do_not_fit_get_a_warning(caplog):
    pairs = [Pair("It rained.", "The match was put off.")] * 4 + [
        Pair("It fell.", "Its debt fell.")
    ]
    labeller_for(Pairs("x", {"train": pairs}))
    assert "only 20% of the reports have a seed name" in caplog.text


def test_table_1_by_hand():
    pairs = [Pair("ab。", "abc。d。"), Pair("abcd。", "a。")]
    tokens = Subwords([*BYTES, *"abcd。"])
    rows = [line.split()[-4:-2] for line in length_table(Pairs("x", {"train": pairs}), tokens)]
    means = ["4.0", "4.0", "1.0", "1.5", "4.0", "2.7"]
    assert rows[1:] == [
        list(row) for row in zip(means, "1.0 2.0 0.0 0.5 1.0 0.9".split(), strict=True)
    ]
