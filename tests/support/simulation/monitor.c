#include "tests/support/simulation/monitor.h"

#include "engine/base/memory.h"

struct watched_channel {
    uint32_t task, input;
    int64_t watermark;
    bool has_ended;
    uint64_t credited_bytes;
};

void monitor_fini(struct monitor *monitor)
{
    free(monitor->channels);
}

/* Channels are mostly used in turn, so the search goes on from the last. */
static struct watched_channel *channel_of(struct monitor *monitor, const struct message *message)
{
    for (uint32_t tried = 0; tried < monitor->channel_count; tried++) {
        monitor->last_found = (monitor->last_found + 1) % monitor->channel_count;
        struct watched_channel *channel = &monitor->channels[monitor->last_found];
        if (channel->task == message->to_task && channel->input == message->input)
            return channel;
    }
    struct watched_channel *channel = ARRAY_PUSH(monitor->channels, monitor->channel_count);
    *channel =
        (struct watched_channel){.task = message->to_task, .input = message->input, .watermark = INT64_MIN};
    return channel;
}

void monitor_note_arrival(struct monitor *monitor, const struct message *message)
{
    if (message->kind == MESSAGE_ROWS)
        monitor->widest_row_bytes =
            MAX_OF(monitor->widest_row_bytes, (uint64_t)message->value / message->batch->rows + 1);
}

static const char *check_credit(struct monitor *monitor, const struct message *credit, uint64_t rows_in)
{
    struct watched_channel *channel = channel_of(monitor, credit);
    uint64_t consumed_bytes = (uint64_t)credit->value - credit->window;
    monitor->credited_bytes += consumed_bytes - channel->credited_bytes;
    channel->credited_bytes = consumed_bytes;
    return monitor->credited_bytes > rows_in * monitor->widest_row_bytes
               ? "it gave credit for rows that it still holds"
               : NULL;
}

static const char *check_command(struct monitor *monitor, const struct message *command)
{
    const struct watched_channel *channel = channel_of(monitor, command);
    if (!monitor->commanded) {
        monitor->commanded = (uint32_t)(channel - monitor->channels) + 1;
        return NULL;
    }
    const struct watched_channel *other = &monitor->channels[monitor->commanded - 1];
    monitor->commanded = 0;
    return channel->watermark == other->watermark && channel->has_ended == other->has_ended
               ? NULL
               : "it has told the two tasks of a handoff different things of its progress";
}

const char *monitor_check_sending(struct monitor *monitor, const struct message *message, uint64_t rows_in)
{
    if (message->kind == MESSAGE_CREDIT)
        return check_credit(monitor, message, rows_in);
    if (message->kind == MESSAGE_COMMAND)
        return check_command(monitor, message);
    if (message->kind == MESSAGE_END)
        channel_of(monitor, message)->has_ended = true;
    if (message->kind != MESSAGE_WATERMARK && message->kind != MESSAGE_HOLD)
        return NULL;
    struct watched_channel *channel = channel_of(monitor, message);
    bool falls = message->kind == MESSAGE_WATERMARK && message->value < channel->watermark;
    channel->watermark = message->value;
    return falls ? "its watermark fell" : NULL;
}
