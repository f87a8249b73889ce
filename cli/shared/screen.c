#include "cli/shared/screen.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/shared/terminal.h"
#include "engine/base/buffer.h"
#include "engine/base/clock.h"

#define ENTER "\033[?1049h\033[?25l" /* the alternate screen, without a cursor */
#define LEAVE "\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"

static void put(const char *text)
{
    fputs(text, stdout);
    fflush(stdout);
}

/* It only ends the wait. */
static void on_resize(int number)
{
    (void)number;
}

void screen_open(struct screen *screen)
{
    *screen = (struct screen){0};
    screen->reads_keys = tcgetattr(STDIN_FILENO, &screen->earlier) == 0;
    if (screen->reads_keys) {
        struct termios keys = screen->earlier;
        keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        keys.c_cc[VMIN] = 1;
        /* Either would leave the shell on this screen. */
        keys.c_cc[VSUSP] = keys.c_cc[VQUIT] = _POSIX_VDISABLE;
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    }
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = on_resize, .sa_flags = SA_RESTART}, NULL);
    put(ENTER);
}

void screen_close(struct screen *screen)
{
    put(LEAVE);
    if (screen->reads_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->earlier);
}

static size_t count_lines(const char *lines)
{
    size_t count = 0;
    for (; *lines; lines++)
        count += *lines == '\n';
    return count;
}

/* The last column stays empty, since terminals differ in what erasing does there. */
static void append_line(struct buffer *frame, const char *line, size_t columns)
{
    buffer_append(frame, line, terminal_fit(line, strcspn(line, "\n"), columns - 1));
    buffer_append_text(frame, ERASE_LINE);
}

static void draw(struct screen *screen, const char *title, const char *lines)
{
    struct terminal_size size = terminal_size(STDOUT_FILENO);
    size_t count = count_lines(lines), room = MAX_OF(size.lines, 2) - 2, shown = MIN_OF(count, room);
    screen->first_line = MIN_OF(screen->first_line, count - shown);
    struct buffer frame = {0};
    buffer_append_text(&frame, HOME);
    append_line(&frame, title, size.columns);
    for (size_t i = 0; i < screen->first_line + shown; i++, lines += strcspn(lines, "\n") + 1) {
        if (i < screen->first_line)
            continue;
        buffer_append_byte(&frame, '\n');
        append_line(&frame, lines, size.columns);
    }
    if (shown < count) {
        char footer[128];
        snprintf(footer, sizeof footer, "Lines %zu-%zu of %zu; the arrows, j and k scroll",
                 screen->first_line + 1, screen->first_line + shown, count);
        buffer_append_byte(&frame, '\n');
        append_line(&frame, footer, size.columns);
    }
    buffer_append_text(&frame, ERASE_BELOW);
    put(buffer_text(&frame));
    buffer_fini(&frame);
}

/* Returns false to quit. An arrow sends a sequence that ends in A or B. */
static bool take_keys(struct screen *screen)
{
    char keys[64];
    ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
    for (ssize_t i = 0; i < count; i++) {
        if (keys[i] == 'q')
            return false;
        screen->first_line += keys[i] == 'j' || keys[i] == 'B';
        screen->first_line -= (keys[i] == 'k' || keys[i] == 'A') && screen->first_line > 0;
    }
    return count > 0;
}

bool screen_show(struct screen *screen, const char *title, const char *lines, int64_t until_ns, int interrupt)
{
    for (;;) {
        draw(screen, title, lines);
        struct pollfd awaited[] = {{.fd = interrupt, .events = POLLIN},
                                   {.fd = screen->reads_keys ? STDIN_FILENO : -1, .events = POLLIN}};
        int64_t left_ms = (until_ns - clock_steady_ns()) / MILLISECOND_NS;
        int ready = poll(awaited, COUNT_OF(awaited), (int)MAX_OF(left_ms, 0));
        if (ready > 0 && (awaited[0].revents || !take_keys(screen)))
            return false;
        if (ferror(stdout) || ready == 0 || left_ms <= 0)
            return !ferror(stdout);
    }
}
