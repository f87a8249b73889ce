#include "operators/common/window.h"

#include <inttypes.h>

#include "engine/base/units.h"

#define LONGEST "36500d"

struct written {
    int64_t tumble, slide, session, rows, every;
};

#define AT(member) .offset = offsetof(struct written, member)

static const spate_option time_keys[] = {
    {"tumble", SPATE_OPTION_DURATION, AT(tumble), .minimum = "1us", .maximum = LONGEST},
    {"slide", SPATE_OPTION_DURATION, AT(slide), .minimum = "1us", .maximum = LONGEST},
    {"session", SPATE_OPTION_DURATION, AT(session), .minimum = "1us", .maximum = LONGEST},
    {"every", SPATE_OPTION_DURATION, AT(every), .minimum = "1us", .maximum = LONGEST},
    {"rows", SPATE_OPTION_INT, AT(rows)},
    {0},
};

static const spate_option row_keys[] = {
    {"rows", SPATE_OPTION_INT, AT(rows), .minimum = "1", .maximum = "1000000000000"},
    {"every", SPATE_OPTION_INT, AT(every), .minimum = "1", .maximum = "1000000000000"},
    {0},
};

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

static int read_window(spate_plan *plan, const spate_node *node, struct window *window)
{
    struct written written = {0};
    if (spate_node_kind_of(node) != SPATE_NODE_MAP)
        return spate_plan_error(plan, node, "'window' is " WINDOW_SHAPES);
    if (spate_plan_read_options(plan, node, spate_node_find(node, "rows") ? row_keys : time_keys, &written))
        return SPATE_FAILED;
    if (!written.tumble + !written.slide + !written.session + !written.rows != 3)
        return spate_plan_error(plan, node, "'window' is one of " WINDOW_SHAPES);
    if (written.slide && !written.every)
        return spate_plan_error(plan, node, "a sliding window needs 'every', the time from one to the next");
    if (written.every && (written.tumble || written.session))
        return spate_plan_error(plan, node, "'every' goes only with 'slide' or 'rows'");
    window->kind = written.tumble    ? WINDOW_TUMBLE
                   : written.slide   ? WINDOW_SLIDE
                   : written.session ? WINDOW_SESSION
                                     : WINDOW_ROWS;
    window->length = written.tumble + written.slide + written.session + written.rows;
    window->every = written.every ? written.every : window->length;
    return SPATE_OK;
}

int window_plan(spate_plan *plan, const spate_node *node, struct window *window)
{
    *window =
        (struct window){.clock = spate_plan_has_event_time(plan) ? SPATE_EVENT_TIME : SPATE_PROCESSING_TIME};
    if (!node)
        return SPATE_OK;
    if (read_window(plan, node, window))
        return SPATE_FAILED;
    window->pane = greatest_common_divisor(window->length, window->every);
    if (window->length / window->pane > WINDOW_MAX_PANES)
        return spate_plan_error(plan, node,
                                "its length and 'every' cut a window into %" PRId64
                                " parts, and the limit is %d; "
                                "make 'every' larger, and a divisor of the length",
                                window->length / window->pane, WINDOW_MAX_PANES);
    return spate_plan_late_stream(plan, window->kind != WINDOW_ROWS);
}

int window_plan_fields(spate_plan *plan, const struct window *window)
{
    const spate_schema *key = spate_plan_key(plan);
    if (spate_schema_find(key, "window_start") >= 0 || spate_schema_find(key, "window_end") >= 0)
        return spate_plan_error(
            plan, NULL,
            "its window adds 'window_start' and 'window_end', so its 'key' cannot have those "
            "names; leave them out, since an earlier window's results fall in the window that "
            "holds their end, or rename them with a map");
    spate_type type = window->kind == WINDOW_ROWS ? SPATE_INT : SPATE_TIME;
    if (spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, "window_start", type, NULL))
        return SPATE_FAILED;
    return spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, "window_end", type, NULL);
}

void window_describe(const struct window *window, struct buffer *text)
{
    if (window->kind == WINDOW_ROWS) {
        buffer_printf(text, "windows of %" PRId64 " rows every %" PRId64, window->length, window->every);
        return;
    }
    buffer_printf(text, "%s of %s", window->kind == WINDOW_SESSION ? "sessions with gaps" : "windows",
                  format_duration(window->length).text);
    if (window->kind == WINDOW_SLIDE)
        buffer_printf(text, " every %s", format_duration(window->every).text);
    buffer_printf(text, " in %s time", window->clock == SPATE_EVENT_TIME ? "event" : "processing");
}
