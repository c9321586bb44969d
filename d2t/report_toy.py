"""A toy corpus of English news and reports, from templates. The companies are made up.

The news does not say what the analyst will make of it. Each report takes one of three themes at
random, so the report's own latent z_y has something to tell that the news cannot.
"""

import csv
import io
import random

SIZES = {"train": 800, "valid": 60, "test": 60}
COMPANIES = {
    "Amber Motors": "autos", "Birch Wheels": "autos", "Copper Foods": "food",
    "Dunmoor Dairy": "food", "Eastmere Bank": "banking", "Fernvale Trust": "banking",
    "Glenport Power": "energy", "Highmarsh Solar": "energy",
}  # fmt: skip
INDICATORS = ["revenue", "profit", "cash flow"]
THEMES = [
    "Demand for {industry} is strong. We expect market share to improve. We rate {company} a buy.",
    "A price war would hurt {industry}. We expect the margin to shrink. We rate {company} a sell.",
    "Regulation of {industry} is in doubt. The dividend is unchanged. We rate {company} a hold.",
]
SEEDS = {
    "Organization": list(COMPANIES),
    "Industry": sorted(set(COMPANIES.values())),
    "Indicator": [*INDICATORS, "market share", "margin", "dividend", "Demand"],
    "Risk": ["price war", "Regulation"],
}


def toy_csv() -> str:
    """The corpus, as the CSV text that a real one would be. It is always the same."""
    rng, file = random.Random(0), io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["news", "reports", "split"])
    for split in (split for split, size in SIZES.items() for _ in range(size)):
        company, indicator = rng.choice(list(COMPANIES)), rng.choice(INDICATORS)
        change = f"{rng.choice(['rose', 'fell'])} {rng.randint(2, 40)}%"
        news = f"{company} said its {rng.choice(['quarterly', 'annual'])} {indicator} {change}."
        theme = rng.choice(THEMES).format(company=company, industry=COMPANIES[company])
        # The target is in no news, so the model can only invent it: `generate` blanks it out.
        report = f"At {company}, {indicator} {change}. {theme} Our target is {rng.randint(50, 60)}."
        writer.writerow([news, report, split])
    return file.getvalue()
