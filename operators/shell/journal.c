#include "operators/shell/journal.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/data/convert.h"
#include "operators/shell/options.h"

#define LINE_COST_NS (SECOND_NS / JOURNAL_LINES_PER_SECOND)

static void tell_of_loss(struct journal *journal)
{
    if (journal->dropped_lines > 0)
        spate_log(journal->task, "%" PRIu64 " lines of the script were left out; the limit is %d a second",
                  journal->dropped_lines, JOURNAL_LINES_PER_SECOND);
    journal->dropped_lines = 0;
}

static bool admits_line(struct journal *journal)
{
    int64_t now_ns = clock_steady_ns();
    if (journal->paid_until_ns - now_ns >= JOURNAL_BURST_LINES * LINE_COST_NS) {
        journal->dropped_lines++;
        return false;
    }
    journal->paid_until_ns = MAX_OF(journal->paid_until_ns, now_ns) + LINE_COST_NS;
    if (journal->dropped_lines > 0 && now_ns - journal->told_of_loss_ns >= SECOND_NS) {
        journal->told_of_loss_ns = now_ns;
        tell_of_loss(journal);
    }
    return true;
}

/* Runtimes name the exception first, last or in between, but nearly always with this word. */
static void consider_complaint(struct journal *journal, const char *line)
{
    if (strstr(line, "Error") || !strstr(journal->complaint, "Error"))
        snprintf(journal->complaint, sizeof journal->complaint, "%s", line);
}

static void log_line_of(struct journal *journal, const char *level, spate_string line, bool may_explain)
{
    while (line.size > 0 && isspace((unsigned char)line.data[line.size - 1]))
        line.size--;
    if (line.size == 0)
        return;
    bool is_admitted = admits_line(journal);
    if (!is_admitted && !may_explain)
        return;
    struct buffer repaired = {0};
    utf8_append_repaired(&repaired, spate_bytes(line.data, MIN_OF(line.size, JOURNAL_LINE_BYTES)));
    char text[JOURNAL_LINE_BYTES + 1];
    snprintf(text, sizeof text, "%s", buffer_text(&repaired));
    buffer_fini(&repaired);
    text[utf8_valid_prefix(spate_text(text))] = '\0';
    if (may_explain)
        consider_complaint(journal, text);
    if (is_admitted)
        spate_log(journal->task, "%s: %s%s", level, text, line.size > JOURNAL_LINE_BYTES ? "..." : "");
}

/* Takes the first line off the text, and says whether it was ended. */
static bool take_line(spate_string *text, spate_string *line)
{
    const char *end = memchr(text->data, '\n', text->size);
    *line = spate_bytes(text->data, end ? (size_t)(end - text->data) : text->size);
    size_t taken = line->size + (end != NULL);
    *text = spate_bytes(text->data + taken, text->size - taken);
    return end != NULL;
}

static void log_lines(struct journal *journal, const char *level, spate_string text, bool may_explain)
{
    for (spate_string line; text.size > 0;) {
        take_line(&text, &line);
        log_line_of(journal, level, line, may_explain);
    }
}

void journal_log(struct journal *journal, const char *level, spate_string text)
{
    log_lines(journal, level, text, false);
}

void journal_error(struct journal *journal, spate_string text)
{
    journal->complaint[0] = '\0';
    log_lines(journal, "error", text, true);
}

static void close_line(struct journal *journal)
{
    log_line_of(journal, "stderr", spate_bytes(journal->open_line, journal->open_size), true);
    journal->open_size = 0;
}

void journal_take(struct journal *journal, spate_string bytes)
{
    for (spate_string line; bytes.size > 0;) {
        bool is_ended = take_line(&bytes, &line);
        size_t kept = MIN_OF(line.size, sizeof journal->open_line - journal->open_size);
        memcpy(journal->open_line + journal->open_size, line.data, kept);
        journal->open_size += kept;
        if (is_ended)
            close_line(journal);
    }
}

void journal_flush(struct journal *journal)
{
    close_line(journal);
    tell_of_loss(journal);
}

/* ---- Metrics ---- */

/* "Cache-Hits" becomes "cache_hits". */
static bool respell(spate_string name, char *plain)
{
    if (name.size == 0 || name.size > SPATE_MAX_METRIC_NAME_BYTES)
        return false;
    for (size_t i = 0; i < name.size; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        plain[i] = (char)(byte < 0x80 && isalnum(byte) ? tolower(byte) : '_');
    }
    plain[name.size] = '\0';
    return plain[0] >= 'a' && strcmp(plain, JOURNAL_RESTARTS_METRIC) != 0;
}

static bool is_listed_as_gauge(const struct journal *journal, const char *plain)
{
    const struct shell_options *options = spate_options(journal->task);
    char listed[SPATE_MAX_METRIC_NAME_BYTES + 1];
    for (uint32_t i = 0; i < spate_node_count(options->gauges); i++) {
        if (respell(spate_text(spate_node_text(spate_node_at(options->gauges, i))), listed) &&
            strcmp(listed, plain) == 0)
            return true;
    }
    return false;
}

/* Returns NULL, or why it was not recorded. */
static const char *record_metric(struct journal *journal, spate_string name, spate_string amount)
{
    char plain[SPATE_MAX_METRIC_NAME_BYTES + 1];
    if (!respell(name, plain))
        return "its name is too long, is taken, or does not start with a letter";
    uint32_t index = 0;
    while (index < journal->metric_count && strcmp(journal->metrics[index].name, plain) != 0)
        index++;
    if (index == JOURNAL_MAX_METRICS)
        return "the script has too many";
    if (index == journal->metric_count) {
        memcpy(journal->metrics[index].name, plain, strlen(plain) + 1);
        journal->metrics[journal->metric_count++].is_gauge = is_listed_as_gauge(journal, plain);
    }
    if (journal->metrics[index].is_gauge) {
        double level;
        if (parse_float(amount, &level))
            return "a gauge takes a number";
        spate_gauge_set(journal->task, plain, level);
        return NULL;
    }
    int64_t count = 1;
    if (amount.size > 0 && (parse_int(amount, &count) || count < 0))
        return "a counter takes whole numbers from 0; list it under `gauges` if it is a level";
    spate_counter_add(journal->task, plain, count);
    return NULL;
}

void journal_metric(struct journal *journal, spate_string name, spate_string amount)
{
    const char *problem = record_metric(journal, name, amount);
    if (!problem || journal->has_refused_metric)
        return;
    journal->has_refused_metric = true;
    char *line =
        string_format("the metric '%.*s' is ignored: %s", (int)MIN_OF(name.size, 80), name.data, problem);
    journal_log(journal, "warn", spate_text(line));
    free(line);
}
