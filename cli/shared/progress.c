#include "cli/shared/progress.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/shared/signals.h"
#include "cli/shared/terminal.h"
#include "engine/base/clock.h"
#include "engine/base/log.h"
#include "engine/base/protobuf.h"

enum {
    FIRST_DELAY_MS = 300, /* by when runners have reported, and a short run has ended without a flicker */
    REDRAW_MS = 250,
    LONGEST_RETRY_MS = 2000, /* while there is nothing to show, as for an endless topology */
    BAR_COLUMNS = 24,
    MIN_BAR_COLUMNS = 8,
    MARGIN_COLUMNS = 3, /* for the ^C that a terminal echoes, so that the line never wraps */
    LONGEST_ESTIMATE_S = 100 * 24 * 3600,
};

struct progress {
    struct client *client;
    Spate__Target *target;
    int stop;
    pthread_t thread;
};

/* A pipe may lead to a pager or to `head`, which write to the terminal too. */
static bool output_may_reach_terminal(void)
{
    struct stat found;
    return isatty(STDOUT_FILENO) || fstat(STDOUT_FILENO, &found) != 0 ||
           !(S_ISREG(found.st_mode) || S_ISCHR(found.st_mode));
}

bool progress_is_wanted(const struct plan *plan)
{
    bool is_wanted = isatty(STDERR_FILENO);
    for (uint32_t i = 0; is_wanted && plan && i < plan->operator_count; i++)
        is_wanted = (plan->operators[i].input_count > 0 || plan->operators[i].is_finite) &&
                    !(plan->graph->operators[i]->writes_standard_output && output_may_reach_terminal());
    return is_wanted;
}

double progress_share(const json_t *status)
{
    const json_t *progress = json_object_get(status, "progress");
    double rows = member_number(progress, "rows"), total = rows + member_number(progress, "rows_left");
    return !json_is_object(progress) ? -1 : total > 0 ? rows / total : 0;
}

static void append_figures(struct buffer *line, const json_t *status)
{
    const json_t *progress = json_object_get(status, "progress");
    const char *state = member_text(status, "state");
    double rate = member_number(json_object_get(status, "summary"), "rate_in");
    double rows_left = member_number(progress, "rows_left");
    buffer_printf(line, "%3d%%  %s rows  ", (int)(100 * progress_share(status)),
                  count_label(member_int(progress, "rows")).text);
    if (strcmp(state, "running") != 0)
        buffer_append_printable(line, state, strlen(state));
    else if (rows_left == 0)
        buffer_append_text(line, "finishing");
    else if (rows_left > rate * LONGEST_ESTIMATE_S)
        buffer_printf(line, "%s/s", rate_label(rate).text);
    else
        buffer_printf(line, "%s/s  %s left", rate_label(rate).text,
                      format_duration_rounded((int64_t)(rows_left / rate + 1) * SECOND_NS).text);
}

static void draw(const json_t *status)
{
    struct buffer figures = {0}, line = {0};
    append_figures(&figures, status);
    size_t columns = MAX_OF(terminal_size(STDERR_FILENO).columns, MARGIN_COLUMNS) - MARGIN_COLUMNS;
    size_t room = columns - MIN_OF(columns, figures.size + strlen("[] ")), width = MIN_OF(room, BAR_COLUMNS);
    if (width >= MIN_BAR_COLUMNS) {
        size_t filled = (size_t)(progress_share(status) * (double)width);
        buffer_append_byte(&line, '[');
        for (size_t i = 0; i < width; i++)
            buffer_append_byte(&line, i < filled ? '#' : '-');
        buffer_append_text(&line, "] ");
    }
    buffer_append(&line, figures.data, figures.size);
    line.size = terminal_fit(line.data, line.size, columns);
    log_show_passing_line(buffer_text(&line));
    buffer_fini(&figures);
    buffer_fini(&line);
}

/* Returns whether a bar is shown. Whatever is wrong with the cluster is for the command to say. */
static bool refresh(struct progress *progress)
{
    json_t *status = NULL;
    struct error error;
    if (!terminal_can_redraw(STDERR_FILENO))
        return false;
    if (client_ask(progress->client, REQUEST(STATUS, .status = progress->target), &status, &error) != 0)
        return false;
    bool is_known = progress_share(status) >= 0;
    if (is_known)
        draw(status);
    else
        log_show_passing_line(NULL);
    json_decref(status);
    return is_known;
}

static void *run(void *context)
{
    struct progress *progress = context;
    for (int wait_ms = FIRST_DELAY_MS; !descriptor_await(progress->stop, wait_ms);)
        wait_ms = refresh(progress) ? REDRAW_MS : MIN_OF(wait_ms + wait_ms / 4, LONGEST_RETRY_MS);
    log_show_passing_line(NULL);
    return NULL;
}

static void progress_free(struct progress *progress)
{
    if (progress->stop >= 0)
        close(progress->stop);
    client_free(progress->client);
    protobuf_free(progress->target);
    free(progress);
}

struct progress *progress_start(struct client *client, const Spate__Target *target)
{
    struct progress *progress = memory_new(1, sizeof *progress);
    *progress = (struct progress){
        .client = client, .target = protobuf_copy(&target->base), .stop = eventfd(0, EFD_CLOEXEC)};
    client_set_interrupt(client, progress->stop);
    if (progress->stop >= 0 && pthread_create(&progress->thread, NULL, run, progress) == 0)
        return progress;
    progress_free(progress);
    return NULL;
}

struct progress *progress_start_remote(const char *cluster, const struct plan *plan,
                                       const Spate__Target *target)
{
    struct client *client;
    struct error error;
    return progress_is_wanted(plan) && remote_connect(cluster, &client, &error) == 0
               ? progress_start(client, target)
               : NULL;
}

void progress_stop(struct progress *progress)
{
    if (!progress)
        return;
    eventfd_write(progress->stop, 1);
    pthread_join(progress->thread, NULL);
    progress_free(progress);
}
