/* Groupings: which channel each row of a batch belongs to. */
#include <assert.h>

#include "engine/task/edge.h"

static const struct key_batch *hash_keys(const struct edge *edge, struct dealer *dealer)
{
    if (!dealer->keys)
        dealer->keys = memory_new(1, sizeof *dealer->keys);
    key_batch_fill(dealer->keys, &dealer->space, edge->first->batch, edge->input->key,
                   edge->input->key_count);
    return dealer->keys;
}

static void choose_by_key(const struct edge *edge, struct dealer *dealer, uint16_t *channel_of_row)
{
    const struct key_batch *keys = hash_keys(edge, dealer);
    for (uint32_t row = 0; row < keys->rows; row++)
        channel_of_row[row] = edge->channel_of_group[keys->groups[row]];
}

/* Each key has two groups, and a row goes to the owner that has been given fewer rows. */
static void choose_by_partial_key(struct edge *edge, struct dealer *dealer, uint16_t *channel_of_row)
{
    const struct key_batch *keys = hash_keys(edge, dealer);
    for (uint32_t row = 0; row < keys->rows; row++) {
        uint16_t first = edge->channel_of_group[keys->groups[row]];
        uint16_t second = edge->channel_of_group[key_second_group(&dealer->space, keys->hashes[row])];
        uint16_t chosen =
            edge->channels[second].assigned_rows < edge->channels[first].assigned_rows ? second : first;
        edge->channels[chosen].assigned_rows++;
        channel_of_row[row] = chosen;
    }
}

static void choose_directly(const struct edge *edge, uint16_t *channel_of_row)
{
    assert(edge->channel_count > 0);
    for (uint32_t row = 0; row < edge->first->batch->rows; row++)
        channel_of_row[row] = (uint16_t)(edge->first->targets->ints[row] % edge->channel_count);
}

/* A counting sort, which keeps the order of each channel's rows. */
static void sort_by_channel(struct edge *edge, const uint16_t *channel_of_row, const uint16_t *rows,
                            uint32_t count)
{
    struct channel *channels = edge->channels;
    for (uint32_t i = 0; i < count; i++)
        channels[channel_of_row[rows ? rows[i] : i]].end++;
    for (uint32_t i = 0, start = 0; i < edge->channel_count; i++) {
        uint32_t share = channels[i].end;
        channels[i].next = channels[i].end = start;
        start += share;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint16_t row = rows ? rows[i] : (uint16_t)i;
        edge->order[channels[channel_of_row[row]].end++] = row;
    }
}

void edge_deal(struct edge *edge, struct dealer *dealer, const uint16_t *rows, uint32_t count)
{
    enum grouping grouping = edge->input->grouping;
    for (uint32_t i = 0; i < edge->channel_count; i++) {
        edge->channels[i].next = 0;
        edge->channels[i].end = grouping == GROUPING_ALL ? count : 0;
    }
    edge->first_is_dealt = edge->is_in_order = true;
    edge->next_row = 0;
    if (grouping == GROUPING_ALL || grouping_is_free(grouping))
        return;

    if (grouping == GROUPING_GLOBAL || edge->channel_count == 1) {
        edge->channels[edge->channel_of_group[0]].end = count;
        edge->is_in_order = !rows;
        if (rows)
            memcpy(edge->order, rows, count * sizeof *rows);
        return;
    }
    uint16_t channel_of_row[SPATE_BATCH_ROWS] = {0};
    if (grouping == GROUPING_KEY)
        choose_by_key(edge, dealer, channel_of_row);
    else if (grouping == GROUPING_PARTIAL_KEY)
        choose_by_partial_key(edge, dealer, channel_of_row);
    else
        choose_directly(edge, channel_of_row);
    sort_by_channel(edge, channel_of_row, rows, count);
    edge->is_in_order = false;
}

uint32_t edge_unsent_rows(const struct edge *edge, uint16_t *rows)
{
    bool is_unsent[SPATE_BATCH_ROWS] = {0};
    for (uint32_t i = 0; i < edge->channel_count; i++) {
        for (uint32_t at = edge->channels[i].next; at < edge->channels[i].end; at++)
            is_unsent[edge->is_in_order ? at : edge->order[at]] = true;
    }
    uint32_t count = 0;
    for (uint32_t row = 0; row < edge->first->batch->rows; row++) {
        if (is_unsent[row])
            rows[count++] = (uint16_t)row;
    }
    return count;
}
