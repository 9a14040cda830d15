"""What a run prints on a terminal and in a log."""

import os
import pty
import re
import termios
from contextlib import suppress

import pytest
from harness import SAMPLE

RUN = ("train", *SAMPLE, "--device", "cpu", "--epochs", 3)
ERASE = "\r\033[K"


def on_terminal(tenon, *words, columns=80, term="xterm", piped=False):
    """Gives what reached the terminal and, if standard output is `piped`, what reached that."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    streams = {"stderr": theirs} if piped else {"stderr": theirs, "stdout": theirs}
    shown = b""
    with tenon.start(*words, env={"TERM": term}, **streams) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # EIO marks the end
            while piece := terminal.read(4096):
                shown += piece
        out = process.stdout.read().decode() if piped else ""
    assert process.returncode == 0, shown
    return shown.decode().replace("\r\n", "\n"), out


def check_lines(text):
    scores = r"loss \d\.\d{4}  accuracy +\d+\.\d\d%"
    seconds = r"[\d.]+ m?s"
    size = r"[\d.]+ MiB"
    patterns = [
        r"device  cpu \(.+\), because it was asked for",
        "recipe  mnist: 25,450 parameters, fp32, batches of 256",
        "data    4,000 training and 1,000 test samples",
        "inputs  an image 28 high and 28 wide, with 1 channel of bytes, from .+/train-images.+",
        "targets class numbers from 0 to 9",
        "test    the rows of .+/t10k-images.+",
        *(rf"epoch {epoch}/3  train {scores}  test {scores}  {seconds}" for epoch in (1, 2, 3)),
        r"result  test accuracy [\d.]+% \(majority class [\d.]+%\), loss [\d.]+",
        r"device  cpu \(.+\), busy \d+% of the run",
        rf"time    load {seconds}, prepare {seconds}, train {seconds}, evaluate {seconds}",
        rf"memory  peak {size} in the process, {size} of tensors on the device",
    ]
    assert re.fullmatch("".join(f"{pattern}\n" for pattern in patterns), text), text


def test_a_log_gets_plain_lines(tenon):
    outcome = tenon(*RUN)
    check_lines(outcome.out)
    assert outcome.err == ""


def test_json_moves_the_lines_to_standard_error(tenon):
    outcome = tenon(*RUN, "--json")
    check_lines(outcome.err)
    for epoch in outcome.json["epochs"]:
        for split in ("train", "test"):
            loss, accuracy = epoch[f"{split}_loss"], epoch[f"{split}_accuracy"]
            assert f"{split} loss {loss:.4f}  accuracy {accuracy * 100:5.2f}%" in outcome.err


def test_a_terminal_gets_a_bar_that_leaves_no_trace(tenon):
    shown, _ = on_terminal(tenon, *RUN)
    done = [int(n) for n in re.findall(r"epoch \d/3 \[#*\.*\] +(\d+)%  [\d.]+ m?s left", shown)]
    assert len(done) > 2 and done == sorted(done) and done[-1] >= 66
    check_lines(re.sub(f".*{re.escape(ERASE)}", "", shown))


@pytest.mark.parametrize("columns", [12, 40, 60])
def test_the_bar_never_wraps(tenon, columns):
    shown, out = on_terminal(tenon, *RUN, columns=columns, piped=True)
    assert 0 < max(map(len, shown.split(ERASE))) < columns
    check_lines(out)


def test_a_dumb_terminal_is_a_log(tenon):
    check_lines(on_terminal(tenon, *RUN, term="dumb")[0])


def test_a_log_is_current_while_the_run_goes_on(tenon):
    with tenon.start("train", *SAMPLE, "--device", "cpu", "--epochs", 100_000) as process:
        try:
            lines = [process.stdout.readline() for _ in range(7)]
            assert process.poll() is None
        finally:
            process.kill()
    assert re.match(rb"epoch +1/100000 ", lines[-1])
