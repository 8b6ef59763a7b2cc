"""What `learn synthesize` wrote, and the privacy that it cost."""

import shlex

from rich.console import Console

from safari.learning.synthesis.engine import Synthesis
from safari.learning.synthesis.privacy import count_margin
from safari.reports.terminal.console import plain, print_trimmed
from safari.reports.terminal.layout import hanging
from safari.reports.wording import count


def print_synthesis(console: Console, result: Synthesis) -> None:
    console.print(plain(f"Wrote {count(result.count, 'request')} to {result.output}", "bold"), soft_wrap=True)
    spent = "A customer's runs add up, and so do builds." if result.built else "This sampling spent none."
    facts = {
        "Privacy": f"ε = {result.epsilon:g} and δ = {result.delta:g} for each run. {spent}",
        "Runs": f"{result.noisy_runs:,} ± {count_margin(result.noise_multiplier):,}, counted with noise",
        "Vector": result.vector,
    }
    print_trimmed(console, hanging((plain(label), plain(text)) for label, text in facts.items()))
    if result.built:
        again = shlex.join(["--vector", result.vector, "--local-model", result.model])
        console.print(
            plain(f"More, at no cost in privacy: safari learn synthesize {again} -o FILE"), soft_wrap=True
        )
