"""The list of commands, and the one place where errors become exit codes.

A command's module imports the rest of workup inside its function, so that --help is instant.
"""

import io
import os
import sys
from typing import Annotated

import typer

from workup_cli import (
    adapt,
    audit,
    check_messages,
    cohort,
    data,
    database,
    demo,
    evaluate,
    export,
    init,
    keys,
    models,
    outcomes,
    purge,
    recode,
    replay,
    report,
    serve,
    show,
    train,
    validate,
)
from workup_cli.terminal import note

USER_MISTAKE, INTERRUPTED, PIPE_CLOSED = 2, 130, 141

app = typer.Typer(
    name="workup",
    help="Learn which test to order next for each patient, and when to stop and diagnose.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # Rich's tracebacks can show local variables, which hold patient data.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

# The commands, in the order that --help lists them.
app.command()(demo.demo)
app.command()(data.data)
app.command()(cohort.cohort)
app.command()(init.init)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(replay.replay)
app.command()(show.show)
app.command()(report.report)
app.command()(validate.validate)
app.command()(adapt.adapt)
app.command()(recode.recode)
app.command()(check_messages.check_messages)
app.command()(serve.serve)
app.add_typer(keys.app, name="keys")
app.add_typer(models.app, name="models")
app.add_typer(audit.app, name="audit")
app.command()(outcomes.outcomes)
app.command()(export.export)
app.command()(purge.purge)
app.command()(database.backup)
app.command()(database.migrate)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"workup {version('workup')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line. Exits with 2 and one message for a user's mistake."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected catalogue or CSV must read back the same on any machine.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            app(prog_name="workup")
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        _discard_output()
        sys.exit(PIPE_CLOSED)
    except OSError as error:
        note(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        _discard_output()
        sys.exit(USER_MISTAKE)
    except ModuleNotFoundError as error:
        note(
            f"Error: This command needs the library '{error.name}', which is not installed. "
            "The image that only serves has no training libraries: install workup with "
            "pip, or use the image's target 'full' (in Compose, 'docker compose run tools')."
        )
        sys.exit(USER_MISTAKE)
    except Exception as error:
        from workup import WorkupError

        if not isinstance(error, WorkupError):
            raise
        note(f"Error: {error}")
        sys.exit(USER_MISTAKE)


def _discard_output() -> None:
    """Discard unwritten output, or Python would try to flush it at exit and print an error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
