"""`rcrank theory`: check the ridge theory, and draw it for a problem or for data."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcrank.cli.data_options import Roles, column_list
from rcrank.cli.groups import Overwrite, with_option_groups
from rcrank.cli.ranker_options import feature_named
from rcrank.errors import InputError

if TYPE_CHECKING:
    from theory import RidgeProblem
    from theory.targets import TargetLike

command = typer.Typer(
    no_args_is_help=True, help="Closed-form ridge theory of the curriculum, beside simulation."
)

Seed = Annotated[int, typer.Option(help="The seed of the simulations.", min=0)]
_OWN, _DATA, _COLD = "Your own problem", "A problem estimated from DATA", "Cold rows"


class Cold(StrEnum):
    hidden = "hidden"
    zeroed = "zeroed"


class Scale(StrEnum):
    rank = "rank"
    standard = "standard"
    none = "none"


def _option(panel: str, text: str, default: str = "", **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel=panel, show_default=default or False, **more)


@dataclass(frozen=True)
class ProblemOptions:
    covariance: Annotated[
        str | None,
        _option(_OWN, "A text file, or rows such as '1,0.6;0.6,1'.", metavar="MATRIX"),
    ] = None
    beta: Annotated[
        str | None, _option(_OWN, "The true coefficients, likewise.", metavar="VECTOR")
    ] = None
    n_content: Annotated[
        int | None, _option(_OWN, "How many of the first features are content.", "all but one")
    ] = None
    exposure: Annotated[
        list[str] | None,
        _option(_DATA, "Features from history: names, or ids such as 134-136.", metavar="COLS"),
    ] = None
    scale: Annotated[
        Scale | None, _option(_DATA, "rank: like trees, see only each feature's order.", "rank")
    ] = None
    ridge: Annotated[float, typer.Option(help="λ, the penalty on every weight.")] = 0.1

    def problem(self, path: Path | None, columns: Roles) -> tuple[RidgeProblem, str]:
        """The problem, and words for where it came from."""
        from rcrank.studies.theory_input import read_matrix, read_vector
        from theory import RidgeProblem, worked_example

        if path is not None:
            return self._estimated(path, columns), f"Estimated from {path}"
        if self.exposure or self.scale or columns != Roles():
            raise InputError(
                "--exposure, --scale and the options for reading a table need DATA. Give a data "
                "file, or leave them out: with --covariance, --n-content says what is content."
            )
        if (self.covariance is None) != (self.beta is None):
            raise InputError("--covariance and --beta define a problem together. Give both.")
        if self.covariance is None or self.beta is None:
            example = worked_example()
            covariance, beta, origin = example.covariance, example.beta, "The worked example"
        else:
            covariance = read_matrix(self.covariance, "--covariance")
            beta, origin = read_vector(self.beta, "--beta"), "Your problem"
        n_content = len(beta) - 1 if self.n_content is None else self.n_content
        return RidgeProblem(covariance, beta, n_content, self.ridge), origin

    def _estimated(self, path: Path, columns: Roles) -> RidgeProblem:
        from rcrank.io.read import read
        from rcrank.studies.theory_input import problem_from_data

        if any(one is not None for one in (self.covariance, self.beta, self.n_content)):
            raise InputError("DATA sets --covariance, --beta and --n-content. Give DATA or those.")
        data = read(path, **columns.keywords())
        features = tuple(data.X.columns)
        names = column_list(self.exposure, features)
        exposure = [feature_named(name, features, "--exposure") for name in names] or data.exposure
        if not exposure:
            raise InputError(
                f"{path} does not record which features come from history. Name them with "
                "--exposure, such as --exposure 134-136 for MSLR."
            )
        return problem_from_data(data, exposure, self.ridge, (self.scale or Scale.rank).value)


@dataclass(frozen=True)
class TargetOptions:
    target: Annotated[
        Cold | None,
        _option(_COLD, "hidden: history still drives the label. zeroed: it does not.", "hidden"),
    ] = None
    target_covariance: Annotated[
        str | None, _option(_COLD, "Their own covariance.", "the source's", metavar="MATRIX")
    ] = None
    target_beta: Annotated[
        str | None, _option(_COLD, "Their own coefficients.", "the source's", metavar="VECTOR")
    ] = None
    cold_share: Annotated[
        float, _option(_COLD, "Their share of the scored rows; the rest are source rows.", "1")
    ] = 1.0

    def chosen(self, problem: RidgeProblem) -> tuple[TargetLike, str]:
        """The target, and its name."""
        from rcrank.studies.theory_input import read_target
        from theory import Mixture

        cold: TargetLike
        if self.target_covariance is None and self.target_beta is None:
            cold = name = (self.target or Cold.hidden).value
        elif self.target is None:
            cold, name = read_target(problem, self.target_covariance, self.target_beta), "custom"
        else:
            raise InputError(
                "--target-covariance and --target-beta replace --target. Give one or the other."
            )
        if self.cold_share == 1:
            return cold, name
        return Mixture(self.cold_share, cold), f"{100 * self.cold_share:g}% {name}"


@command.command()
def verify(
    seed: Seed = 0,
    problems: Annotated[
        int, typer.Option(help="Random problems on which each condition is tried.", min=1)
    ] = 2000,
) -> None:
    """Put each closed form beside an independent simulation. Exit 1 on a mismatch."""
    import theory
    from rcrank.report.theory_text import claims_text

    claims = theory.verify(seed, problems)
    typer.echo(claims_text(claims))
    if not all(claim.agrees for claim in claims):
        raise typer.Exit(1)


@command.command()
@with_option_groups
def pareto(
    out: Annotated[Path, typer.Option(help="The folder to write.", metavar="DIR")],
    given: ProblemOptions,
    cold: TargetOptions,
    columns: Roles,
    data: Annotated[
        Path | None,
        typer.Argument(metavar="DATA", help="Ranking data to estimate the problem from."),
    ] = None,
    budget: Annotated[
        float, typer.Option(help="Source risk to spend, as a share of the variance explained.")
    ] = 0.01,
    steps: Annotated[int, typer.Option(help="T, the steps of staged gradient descent.")] = 100,
    learning_rate: Annotated[
        float | None, typer.Option(help="Its step size.", show_default="0.1 / largest eigenvalue")
    ] = None,
    rows: Annotated[int, typer.Option(help="Rows drawn for each simulated point.")] = 50_000,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Draw cold against source risk, risk against depth, and a map of where an anchor helps.

    With no DATA and no --covariance, the problem is the worked example.
    """
    from rcrank.files import check_new_folder
    from rcrank.studies.theory import study_theory
    from rcrank.studies.theory_input import as_input_error

    check_new_folder(out, overwrite=overwrite)
    with as_input_error():
        problem, origin = given.problem(data, columns)
        study = study_theory(
            problem,
            *cold.chosen(problem),
            budget=budget,
            steps=steps,
            learning_rate=learning_rate,
            rows=rows,
            seed=seed,
        )
    study.save(out, overwrite=overwrite)
    typer.echo(f"{origin}: {problem}\n{study}\n\nFigures and tables: {out}")
    if data is not None:
        typer.echo("This is a linear first look. `rcrank sweep` measures what trees do.")
