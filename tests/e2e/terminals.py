"""Runs a command on a pseudo-terminal, and works out what a person would see there."""
import fcntl
import os
import pty
import re
import struct
import termios
import weakref

from support import assert_no_sanitizer_report, wait_until

# All that Spate may send. Anything else, which could only come from users' text, fails the test.
TOKEN = re.compile(r"\x1b\[(?:H|K|J|\?1049[hl]|\?25[hl])|[\r\n\t]|[^\x00-\x1f\x7f-\x9f]")


class Terminal:
    """`start` is that of a Spate or a Cluster. The terminal controls the command, so Ctrl-C is a signal."""

    def __init__(self, start, *words, size=(24, 100), term="xterm", **streams):
        self.master, slave = pty.openpty()
        os.set_blocking(self.master, False)
        self.resize(*size)
        self.first_modes = self.modes()
        self.received = b""
        self.process = start(*words, env={"TERM": term},
                             preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),
                             **{"stdin": slave, "stdout": slave, "stderr": slave, **streams})
        # They close with the process's object, so that the end of a test does not hang up on it.
        for descriptor in (self.master, slave):
            weakref.finalize(self.process, os.close, descriptor)

    def resize(self, lines, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.master)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def sent(self):
        """All that the command has written, less a sequence that is still on its way."""
        try:
            while chunk := os.read(self.master, 65536):
                self.received += chunk
        except BlockingIOError:
            pass
        return re.sub(r"\x1b(\[[?\d]*)?\Z", "", self.received.decode(errors="replace"))

    def lines(self):
        sent = self.sent()
        assert_no_sanitizer_report(sent)
        assert not TOKEN.sub("", sent), sent
        lines, row, column, saved = [""], 0, 0, None
        for token in TOKEN.findall(sent):
            if token == "\x1b[?1049h":
                saved, lines, row, column = (lines, row, column), [""], 0, 0
            elif token == "\x1b[?1049l":
                lines, row, column = saved
            elif token == "\x1b[H":
                row = column = 0
            elif token in ("\x1b[K", "\x1b[J"):
                lines[row] = lines[row][:column]
                lines = lines[:row + 1] if token == "\x1b[J" else lines
            elif token == "\r":
                column = 0
            elif token == "\n":
                row += 1
                lines += [""] * (row == len(lines))
            elif len(token) == 1:
                lines[row] = lines[row][:column].ljust(column) + token + lines[row][column + 1:]
                column += 1
        return lines

    def wait_for(self, pattern):
        """Returns the match of a regular expression on the screen."""
        return self.process.wait_for(lambda: re.search(pattern, "\n".join(self.lines()), re.MULTILINE),
                                     f"{pattern} on the terminal")

    def finish(self, status=0):
        """Returns what is left on the screen."""
        def has_ended():
            self.sent()  # or it may block
            return self.process.poll() is not None
        wait_until(has_ended, "its end")
        screen = "\n".join(self.lines())
        assert self.process.returncode == status, screen
        assert self.modes() == self.first_modes
        return screen
