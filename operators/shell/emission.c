#include "operators/shell/emission.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/data/convert.h"
#include "operators/shell/handshake.h"

enum {
    SHOWN_BYTES = 60
};

/* ---- Tuples ---- */

static int put_tuple(struct emitter *emitter, spate_row *row, const struct plan_stream *stream,
                     spate_string tuple, struct error *error)
{
    if (tuple.size == 0 || tuple.data[0] != '[')
        return error_set(error, ERROR_INVALID, "its `tuple` is not a list");
    uint32_t count = 0;
    spate_string value;
    for (spate_string rest = tuple; json_next_element(&rest, &value);)
        count++;
    if (count != stream->schema.count)
        return error_set(error, ERROR_INVALID, "it has %u value%s, but stream '%s' has %u field%s", count,
                         count == 1 ? "" : "s", stream->name, stream->schema.count,
                         stream->schema.count == 1 ? "" : "s");
    for (uint32_t i = 0; json_next_element(&tuple, &value); i++) {
        if (json_put_field(row, &stream->schema, i, value, &emitter->unescaped, error))
            return ERROR_INVALID;
    }
    return 0;
}

static int find_stream(struct emitter *emitter, const struct plan_operator *planned, spate_string written,
                       uint32_t *stream, struct error *error)
{
    spate_string name = json_text_of(written, false, &emitter->unescaped);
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
