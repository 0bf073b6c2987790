"""Compare our regrets with independent simulations at full size, and update docs/correctness.md."""

from doc_tables import publish, with_error
from references.reference_regrets import REFERENCES

from agents.experiments import compare

if __name__ == "__main__":
    rows = []
    for row in REFERENCES:
        sizes = {"env_kwargs": row.arguments, "runs": row.runs, "horizon": row.horizon, "seed": 1}
        regret, error = compare(row.env_id, {"it": row.agent}, **sizes).summary().iloc[0, :2]
        arguments = "".join(f" `{name}={value}`" for name, value in row.arguments.items())
        rows.append(
            {
                "env": row.env_id + arguments,
                "agent": f"`{row.agent}`",
                "runs × steps": f"{row.runs:,} × {row.horizon:,}",
                "ours": with_error(regret, error),
                "reference": with_error(row.regret, row.error),
                "its runs": row.plain_runs,
                "errors apart": f"{row.deviations(regret, error):+.1f}",
            }
        )
    publish("correctness.md", "right answers", rows)
