#include "operators/shell/emission.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "engine/data/convert.h"
#include "operators/shell/handshake.h"

enum {
    SHOWN_BYTES = 60
};

static bool is_string(spate_string value)
{
    return value.data[0] == '"';
}

static bool is_number(spate_string value)
{
    return value.data[0] == '-' || (value.data[0] >= '0' && value.data[0] <= '9');
}

/* ---- Values. Each returns NULL, or a problem as the parsers of convert.h do. ---- */

static const char *put_int(spate_row *row, uint32_t field, spate_string value)
{
    if (!is_number(value))
        return "is not an int";
    /* Python writes a whole float so. */
    if (value.size > 2 && memcmp(value.data + value.size - 2, ".0", 2) == 0)
        value.size -= 2;
    int64_t number;
    const char *problem = parse_int(value, &number);
    if (!problem)
        spate_put_int(row, field, number);
    return problem;
}

static const char *put_float(spate_row *row, uint32_t field, spate_string value)
{
    double number;
    const char *problem =
        parse_float(is_string(value) ? spate_bytes(value.data + 1, value.size - 2) : value, &number);
    if (problem || (is_string(value) && isfinite(number)))
        return problem ? problem : "is not a float";
    spate_put_float(row, field, number);
    return NULL;
}

static const char *put_bool(spate_row *row, uint32_t field, spate_string value)
{
    if (value.data[0] != 't' && value.data[0] != 'f')
        return "is not a bool";
    spate_put_bool(row, field, value.data[0] == 't');
    return NULL;
}

static const char *put_time(spate_row *row, uint32_t field, spate_string text)
{
    int64_t time;
    const char *problem = parse_time_as(text, TIME_AUTO, &time);
    if (!problem)
        spate_put_time(row, field, time);
    return problem;
}

static const char *put_text(spate_row *row, uint32_t field, spate_type type, spate_string text)
{
    if (text.size > SPATE_MAX_VALUE_BYTES)
        return "is longer than 16 MiB";
    if (type != SPATE_BYTES && utf8_valid_prefix(text) < text.size)
        return "is not UTF-8";
    spate_put_string(row, field, text);
    return NULL;
}

static const char *put_value(struct emitter *emitter, spate_row *row, uint32_t field, spate_type type,
                             spate_string value)
{
    if (value.data[0] == 'n') {
        spate_put_null(row, field);
        return NULL;
    }
    switch (type) {
    case SPATE_INT:
        return put_int(row, field, value);
    case SPATE_FLOAT:
        return put_float(row, field, value);
    case SPATE_BOOL:
        return put_bool(row, field, value);
    case SPATE_TIME:
        return put_time(row, field, multilang_text(value, false, &emitter->unescaped));
    case SPATE_JSON:
        return put_text(row, field, type, value);
    default:
        if (!is_string(value))
            return "is not a string";
        return put_text(row, field, type, multilang_text(value, type == SPATE_BYTES, &emitter->unescaped));
    }
}

/* ---- Tuples ---- */

static int put_tuple(struct emitter *emitter, spate_row *row, const struct plan_stream *stream,
                     spate_string tuple, struct error *error)
{
    if (tuple.size == 0 || tuple.data[0] != '[')
        return error_set(error, ERROR_INVALID, "its `tuple` is not a list");
    uint32_t count = 0;
    spate_string value;
    for (spate_string rest = tuple; multilang_next_element(&rest, &value);)
        count++;
    if (count != stream->schema.count)
        return error_set(error, ERROR_INVALID, "it has %u value%s, but stream '%s' has %u field%s", count,
                         count == 1 ? "" : "s", stream->name, stream->schema.count,
                         stream->schema.count == 1 ? "" : "s");
    for (uint32_t i = 0; multilang_next_element(&tuple, &value); i++) {
        const spate_field *field = &stream->schema.fields[i];
        const char *problem = put_value(emitter, row, i, field->type, value);
        if (problem)
            return error_set(error, ERROR_INVALID, "field '%s': %.*s%s %s", field->name,
                             (int)MIN_OF(value.size, SHOWN_BYTES), value.data,
                             value.size > SHOWN_BYTES ? "..." : "", problem);
    }
    return 0;
}

static int find_stream(struct emitter *emitter, const struct plan_operator *planned, spate_string written,
                       uint32_t *stream, struct error *error)
{
    spate_string name = multilang_text(written, false, &emitter->unescaped);
    for (*stream = 0; *stream < planned->stream_count - 1; (*stream)++) {
        if (name.size == 0 || spate_string_equals(name, spate_text(planned->streams[*stream].name)))
            return 0;
    }
    return error_set(error, ERROR_INVALID, "`streams` has no '%.*s'", (int)MIN_OF(name.size, SHOWN_BYTES),
                     name.data);
}

static bool *find_direct_streams(const struct surroundings *around)
{
    const struct plan *plan = around->plan;
    bool *is_direct = memory_new(around->planned->stream_count, sizeof *is_direct);
    for (const struct plan_operator *to = plan->operators; to < plan->operators + plan->operator_count;
         to++) {
        for (const struct plan_input *input = to->inputs; input < to->inputs + to->input_count; input++) {
            if (&plan->operators[input->from] == around->planned && input->grouping == GROUPING_DIRECT)
                is_direct[input->stream] = true;
        }
    }
    return is_direct;
}

static int read_target(spate_string task, bool is_direct, int64_t *number, struct error *error)
{
    if (task.size == 0)
        return is_direct ? error_set(error, ERROR_INVALID,
                                     "it names no task, but its stream is read with `grouping: direct`")
                         : 0;
    if (!is_direct)
        return error_set(error, ERROR_INVALID,
                         "it names a task, but its stream is not read with `grouping: direct`");
    if (parse_int(task, number) || *number < 1)
        return error_set(error, ERROR_INVALID, "its `task` is not the number of a task");
    return 0;
}

static int reject(const struct emitter *emitter, spate_task *task, const struct multilang_message *message,
                  const struct error *error)
{
    char position[64];
    snprintf(position, sizeof position, "emit %" PRIu64 " of task %u", emitter->count, spate_task_id(task));
    return spate_reject_raw(task, position, message->tuple, "%s", error->message);
}

int emitter_emit(struct emitter *emitter, spate_task *task, const struct multilang_message *message,
                 const struct event_stamp *stamp)
{
    const struct surroundings around = delegation_surroundings(task);
    if (!emitter->is_direct)
        emitter->is_direct = find_direct_streams(&around);
    emitter->count++;
    struct error error;
    uint32_t stream;
    int64_t target = 0;
    if (find_stream(emitter, around.planned, message->stream, &stream, &error) ||
        read_target(message->task, emitter->is_direct[stream], &target, &error))
        return reject(emitter, task, message, &error);
    spate_row *row = spate_row_begin(task, stream);
    if (put_tuple(emitter, row, &around.planned->streams[stream], message->tuple, &error))
        return reject(emitter, task, message, &error);
    if (stamp)
        delegation_put_event_time(row, stamp->time, stamp->is_late);
    return target ? spate_emit_direct(row, handshake_task_rank(around.plan, target)) : spate_emit(row);
}

void emitter_fini(struct emitter *emitter)
{
    buffer_fini(&emitter->unescaped);
    free(emitter->is_direct);
}
