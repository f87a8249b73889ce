#include "operators/connectors/kafka/depot.h"

#include <inttypes.h>

#include "engine/base/entropy.h"
#include "engine/base/memory.h"

#define NO_KEY UINT32_MAX

/* docs/formats.md describes these three. */
struct group_state {
    spate_list loose; /* messages */
    spate_list lane;  /* parcels */
    uint64_t lane_run, lane_name;
};

/* The key and the value follow. */
struct message_header {
    uint32_t key_size, value_size;
};

/* The id and the topic follow, each with its zero, and then the messages. */
struct parcel_header {
    uint64_t run, checkpoint;
    int64_t packed_at_ns;
};

void depot_fini(struct depot *depot)
{
    buffer_fini(&depot->scratch);
}

/* ---- Messages ---- */

static struct group_state *home_of(spate_task *task, struct depot *depot)
{
    for (uint32_t group = 0; !spate_owns_group(task, depot->home) && group < spate_key_groups(task); group++)
        depot->home = group;
    struct group_state *state = spate_group_state(task, depot->home, sizeof *state);
    if (!state)
        spate_fail(task, "it was given rows after it had handed off its state");
    return state;
}

int depot_add(spate_task *task, struct depot *depot, uint32_t row, struct kafka_message message)
{
    struct group_state *state = spate_group_state(task, spate_row_group(task, row), sizeof *state);
    if (!state && !(state = home_of(task, depot)))
        return SPATE_FAILED;
    struct message_header header = {message.key.data ? (uint32_t)message.key.size : NO_KEY,
                                    (uint32_t)message.value.size};
    size_t size = sizeof header + message.key.size + message.value.size;
    char *stored = spate_list_add(task, &state->loose, size);
    if (!stored)
        return SPATE_FAILED;
    stored = mempcpy(stored, &header, sizeof header);
    if (message.key.data)
        stored = mempcpy(stored, message.key.data, message.key.size);
    memcpy(stored, message.value.data, message.value.size);
    depot->loose_bytes += size;
    return SPATE_OK;
}

bool parcel_take(spate_string *messages, struct kafka_message *message)
{
    struct message_header header;
    if (messages->size == 0)
        return false;
    memcpy(&header, messages->data, sizeof header);
    const char *key = messages->data + sizeof header;
    message->key = header.key_size == NO_KEY ? (spate_string){0} : spate_bytes(key, header.key_size);
    message->value = spate_bytes(key + message->key.size, header.value_size);
    size_t size = sizeof header + message->key.size + message->value.size;
    assert(size <= messages->size);
    *messages = spate_bytes(messages->data + size, messages->size - size);
    return true;
}

/* ---- Parcels ---- */

/* The numbers of checkpoints start again with each run, so its markers must be its own. */
char *depot_next_id(spate_task *task, struct depot *depot)
{
    struct group_state *state = home_of(task, depot);
    if (!state)
        return NULL;
    uint64_t run = spate_task_origin(task)->run;
    if (state->lane_run != run || state->lane_name == 0) {
        state->lane_run = run;
        state->lane_name = entropy_next();
    }
    return string_format("%s-%016" PRIx64, depot->id_prefix, state->lane_name);
}

static void gather(spate_task *task, uint32_t group, struct buffer *messages)
{
    const struct group_state *found = spate_group_state_find(task, group, sizeof *found);
    if (!found || !found->loose.block)
        return;
    struct group_state *state = spate_group_state(task, group, sizeof *state);
    for (spate_cursor at = {0}; spate_list_next(task, &state->loose, &at);)
        buffer_append(messages, at.value.data, at.value.size);
    spate_list_clear(task, &state->loose);
}

int depot_pack(spate_task *task, struct depot *depot, uint64_t checkpoint)
{
    struct buffer *messages = &depot->scratch;
    messages->size = depot->loose_bytes = 0;
    for (uint32_t group = 0; group < spate_key_groups(task); group++)
        gather(task, group, messages);
    if (messages->size == 0)
        return SPATE_OK;
    char *id = depot_next_id(task, depot);
    if (!id)
        return SPATE_FAILED;
    struct parcel_header header = {spate_task_origin(task)->run, checkpoint, spate_now(task)};
    size_t size = sizeof header + strlen(id) + 1 + strlen(depot->topic) + 1 + messages->size;
    char *stored = spate_list_add(task, &home_of(task, depot)->lane, size);
    if (stored) {
        char *at = stpcpy(mempcpy(stored, &header, sizeof header), id) + 1;
        memcpy(stpcpy(at, depot->topic) + 1, messages->data, messages->size);
        depot->packed_bytes += size;
    }
    free(id);
    return stored ? SPATE_OK : SPATE_FAILED;
}

static struct parcel view_parcel(uint32_t group, spate_string stored)
{
    struct parcel_header header;
    memcpy(&header, stored.data, sizeof header);
    const char *id = stored.data + sizeof header, *topic = id + strlen(id) + 1;
    const char *messages = topic + strlen(topic) + 1;
    return (struct parcel){.group = group,
                           .run = header.run,
                           .checkpoint = header.checkpoint,
                           .packed_at_ns = header.packed_at_ns,
                           .id = id,
                           .topic = topic,
                           .messages = spate_bytes(messages, stored.size - (size_t)(messages - stored.data))};
}

static bool is_older(const struct parcel *one, const struct parcel *other, uint64_t run)
{
    return (one->run == run) != (other->run == run) ? other->run == run : one->checkpoint < other->checkpoint;
}

bool depot_oldest(spate_task *task, struct depot *depot, struct parcel *parcel)
{
    bool is_found = false;
    depot->packed_bytes = 0;
    for (uint32_t group = 0; group < spate_key_groups(task); group++) {
        const struct group_state *state = spate_group_state_find(task, group, sizeof *state);
        bool is_first = true;
        for (spate_cursor at = {0}; state && spate_list_next(task, &state->lane, &at); is_first = false) {
            struct parcel candidate = view_parcel(group, at.value);
            if (is_first && (!is_found || is_older(&candidate, parcel, spate_task_origin(task)->run)))
                *parcel = candidate;
            is_found = true;
            depot->packed_bytes += at.value.size;
        }
    }
    return is_found;
}

void depot_remove(spate_task *task, const struct parcel *parcel)
{
    struct group_state *state = spate_group_state(task, parcel->group, sizeof *state);
    if (state)
        spate_list_pop(task, &state->lane, 1);
}
