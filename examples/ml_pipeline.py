"""A three-stage ML pipeline with a gate after each stage: `python examples/ml_pipeline.py`.

It predicts made-up house prices, in a throwaway folder and store. With a key, Claude reviews each
plan. Without one, `review_by_rule` stands in, and knows two mistakes. The stages are stand-ins too:
yours would hand the corrections to an agent.
"""

import json
import re
import tempfile
from pathlib import Path

import numpy as np

from reflexion import Correction, Reflexion, load_reflection_report, run_stage

Plan = dict[str, object]

EXPLORATION = {
    "target": "price",
    "rows": 400,
    "columns": {
        "area": "square metres",
        "age": "years",
        "agent_fee": "2% of the price, billed after the sale",
    },
}


def mentions(corrections: list[Correction], word: str) -> bool:
    return any(re.search(rf"\b{word}\b", each.recommendation) for each in corrections)


def choose_features(corrections: list[Correction]) -> Plan:
    return {
        "features": [name for name in EXPLORATION["columns"] if not mentions(corrections, name)]
    }


def design_preprocessing(corrections: list[Correction]) -> Plan:
    rows = "training rows" if mentions(corrections, "training") else "all rows"
    return {"split": "first 300 rows train, last 100 test", "standardise_on": rows}


def configure_training(corrections: list[Correction]) -> Plan:
    return {"model": "ridge regression", "alpha": 1.0, "metric": "MAE", "baseline": "mean price"}


def review_by_rule(plan: Plan, prompt: str) -> dict[str, object]:
    if "agent_fee" in plan.get("features", []):
        issue, change = "agent_fee is computed from the target.", "Drop agent_fee."
    elif plan.get("standardise_on") == "all rows":
        issue, change = "The scaler sees the test rows.", "Fit it on the training rows only."
    else:
        return {"verdict": "approved", "reasoning": "Neither rule objects."}
    correction = {"issue": issue, "recommendation": change, "priority": "critical"}
    return {"verdict": "revise", "reasoning": "This leaks.", "corrections": [correction]}


STAGES = {
    "feature-engineering": choose_features,
    "preprocessing": design_preprocessing,
    "training": configure_training,
}


def plan_pipeline(memory: Reflexion, reports: Path) -> Plan:
    (reports / "eda_report.json").write_text(json.dumps(EXPLORATION))
    settings: Plan = {}
    for name, stage in STAGES.items():
        gate = f"post-{name}"
        staged = run_stage(memory, gate, stage, folder=reports, reviewer=review_by_rule)
        (reports / f"{name}_report.json").write_text(json.dumps(staged.plan))
        settings |= staged.plan
        verdict = load_reflection_report(gate, reports).verdict
        print(f"{gate}: {verdict} in round {staged.review.iteration}\n  {staged.plan}")
    return settings


def train(settings: Plan) -> None:
    random = np.random.default_rng(0)
    area, age = random.uniform(40, 200, 400), random.uniform(0, 80, 400)
    price = 3000 * area - 900 * age + random.normal(80_000, 20_000, 400)
    columns = {"area": area, "age": age, "agent_fee": 0.02 * price}

    x = np.column_stack([columns[name] for name in settings["features"]])
    seen = x[:300] if settings["standardise_on"] == "training rows" else x
    x = (x - seen.mean(axis=0)) / seen.std(axis=0)
    mean, penalty = price[:300].mean(), settings["alpha"] * np.eye(x.shape[1])
    weights = np.linalg.solve(x[:300].T @ x[:300] + penalty, x[:300].T @ (price[:300] - mean))
    error, baseline = (np.abs(price[300:] - mean - part).mean() for part in (x[300:] @ weights, 0))
    print(f"test MAE {error:,.0f}, against {baseline:,.0f} for the mean price")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as temporary,
        Reflexion(db=Path(temporary, "reflexion.db"), project="houses", embeddings="off") as memory,
    ):
        train(plan_pipeline(memory, Path(temporary)))
