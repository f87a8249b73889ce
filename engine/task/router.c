#include "engine/task/router.h"

#include "engine/base/pool.h"
#include "engine/data/batch.h"
#include "engine/task/edge.h"

enum {
    /* A batch that holds on to more than this many times its size is copied before it is queued elsewhere. */
    MAX_SLACK = 8,
    /* What a window counts as until the receiver has stated it. */
    UNKNOWN_WINDOW_BYTES = 64,
};

struct router {
    struct task_host host;
    uint32_t task;
    struct edge *edges;
    uint32_t edge_count;
    struct dealer dealer;
    uint32_t waiting_batches;
    uint32_t unanswered_drains;
};

/* One byte of credit lets one row through, from which the receiver learns how large a window to give. */
static struct channel *open_channel(struct edge *edge, uint32_t task, bool is_local)
{
    uint64_t least_assigned = edge->channel_count ? UINT64_MAX : 0;
    for (uint32_t i = 0; i < edge->channel_count; i++)
        least_assigned = MIN_OF(least_assigned, edge->channels[i].assigned_rows);
    struct channel *channel = ARRAY_PUSH(edge->channels, edge->channel_count);
    *channel = (struct channel){.task = task,
                                .is_local = is_local,
                                .byte_limit = 1,
                                .batch_limit = MAX_BATCHES_IN_FLIGHT,
                                .assigned_rows = least_assigned};
    return channel;
}

static struct channel *find_channel(const struct edge *edge, uint32_t task)
{
    for (uint32_t i = 0; i < edge->channel_count; i++) {
        if (edge->channels[i].task == task)
            return &edge->channels[i];
    }
    return NULL;
}

static void edge_init(struct edge *edge, const struct task_config *config, struct chain_exit exit)
{
    const struct plan_operator *consumer = &config->plan->operators[exit.operator_index];
    const Spate__Layout *layout = config->layout;
    edge->input = &consumer->inputs[exit.input];
    edge->operator_index = exit.operator_index;
    edge->input_index = exit.input;
    edge->stage = consumer->stage;
    edge->sent_watermark = INT64_MIN;
    edge->order = memory_new(SPATE_BATCH_ROWS, sizeof *edge->order);
    for (size_t i = 0; i < layout->n_tasks; i++) {
        const Spate__TaskPlace *place = layout->tasks[i];
        if (place->stage == edge->stage)
            open_channel(edge, place->task, strcmp(place->worker, config->place->worker) == 0);
    }
    const Spate__RoutingTable *table = layout->tables[edge->stage];
    edge->channel_of_group = memory_new(table->n_owners, sizeof *edge->channel_of_group);
    for (size_t group = 0; group < table->n_owners; group++)
        edge->channel_of_group[group] = (uint16_t)(find_channel(edge, table->owners[group]) - edge->channels);
    /* So that the tasks of a stage do not all begin with the same receiver. */
    edge->next_turn = config->place->task;
}

struct router *router_new(const struct task_config *config, const struct chain *chain)
{
    struct router *router = memory_new(1, sizeof *router);
    router->host = config->host;
    router->task = config->place->task;
    router->dealer.space = (struct key_space){config->layout->seed, config->plan->key_groups};
    const struct chain_exit *exits = chain_exits(chain, &router->edge_count);
    router->edges = memory_new(router->edge_count, sizeof *router->edges);
    for (uint32_t i = 0; i < router->edge_count; i++)
        edge_init(&router->edges[i], config, exits[i]);
    return router;
}

static void drop_first(struct router *router, struct edge *edge)
{
    struct waiting *first = edge->first;
    edge->first = first->next;
    if (!edge->first)
        edge->last = NULL;
    edge->first_is_dealt = false;
    router->waiting_batches -= first->batch != NULL;
    spate_batch_unref(first->batch);
    spate_column_unref(first->targets);
    pool_return(first);
}

void router_free(struct router *router)
{
    for (struct edge *edge = router->edges; edge < router->edges + router->edge_count; edge++) {
        while (edge->first)
            drop_first(router, edge);
        free(edge->channels);
        free(edge->channel_of_group);
        free(edge->order);
    }
    if (router->dealer.keys)
        key_batch_fini(router->dealer.keys);
    free(router->dealer.keys);
    free(router->edges);
    free(router);
}

static void send_on(struct router *router, const struct edge *edge, const struct channel *channel,
                    struct message content)
{
    content.from_task = router->task;
    content.to_task = channel->task;
    content.input = edge->input_index;
    router->host.send(router->host.context, message_new(&content));
}

/* How many of `wanted` rows the channel takes now. It may overdraw by half a window, which saves cutting
 * batches wherever windows are wider than they are. */
static uint32_t rows_allowed(const struct channel *channel, size_t row_bytes, uint32_t wanted)
{
    if (channel->sent_bytes >= channel->byte_limit || channel->sent_batches == channel->batch_limit)
        return 0;
    uint64_t bytes = MAX_OF(channel->byte_limit - channel->sent_bytes, channel->window / 2);
    return (uint32_t)MIN_OF(wanted, MAX_OF(bytes / row_bytes, 1));
}

static void send_rows(struct router *router, struct edge *edge, struct channel *channel, uint32_t first,
                      uint32_t count)
{
    const spate_batch *batch = edge->first->batch;
    spate_batch *part;
    if (count == batch->rows &&
        (!channel->is_local || batch_footprint(batch) <= MAX_SLACK * batch_bytes(batch)))
        part = spate_batch_ref(batch);
    else if (edge->is_in_order)
        part = spate_batch_slice(batch, first, count);
    else
        part = spate_batch_take(batch, edge->order + first, count);
    size_t cost = batch_bytes(part);
    channel->sent_bytes += cost;
    channel->sent_batches++;
    send_on(router, edge, channel,
            (struct message){.kind = MESSAGE_ROWS, .batch = part, .value = (int64_t)cost});
}

static bool send_shares(struct router *router, struct edge *edge, size_t row_bytes)
{
    bool is_all_sent = true;
    for (struct channel *channel = edge->channels; channel < edge->channels + edge->channel_count;
         channel++) {
        for (uint32_t count; (count = rows_allowed(channel, row_bytes, channel->end - channel->next));) {
            send_rows(router, edge, channel, channel->next, count);
            channel->next += count;
        }
        is_all_sent &= channel->next == channel->end;
    }
    return is_all_sent;
}

static bool stays_local(const struct edge *edge)
{
    for (uint32_t i = 0; edge->input->grouping == GROUPING_LOCAL && i < edge->channel_count; i++) {
        if (edge->channels[i].is_local)
            return true;
    }
    return false;
}

/* Channels take turns, and one without credit is passed over, so a slow task gets less. */
static bool send_in_turns(struct router *router, struct edge *edge, size_t row_bytes)
{
    uint32_t rows = edge->first->batch->rows;
    bool is_local_only = stays_local(edge);
    for (uint32_t passed = 0; edge->next_row < rows && passed < edge->channel_count;) {
        struct channel *channel = &edge->channels[edge->next_turn++ % edge->channel_count];
        uint32_t count =
            is_local_only && !channel->is_local ? 0 : rows_allowed(channel, row_bytes, rows - edge->next_row);
        if (count)
            send_rows(router, edge, channel, edge->next_row, count);
        edge->next_row += count;
        passed = count ? 0 : passed + 1;
    }
    return edge->next_row == rows;
}

static bool send_first_batch(struct router *router, struct edge *edge)
{
    const spate_batch *batch = edge->first->batch;
    if (!edge->first_is_dealt)
        edge_deal(edge, &router->dealer, NULL, batch->rows);
    size_t row_bytes = batch_bytes(batch) / batch->rows;
    return grouping_is_free(edge->input->grouping) ? send_in_turns(router, edge, row_bytes)
                                                   : send_shares(router, edge, row_bytes);
}

static void send_first_punctuation(struct router *router, struct edge *edge)
{
    const struct waiting *first = edge->first;
    for (uint32_t i = 0; i < edge->channel_count; i++)
        send_on(router, edge, &edge->channels[i],
                (struct message){.kind = first->kind, .id = first->id, .value = first->value});
    if (first->kind == MESSAGE_WATERMARK || first->kind == MESSAGE_HOLD) {
        edge->sent_watermark = first->value;
        edge->sent_idle = first->id;
    }
    if (first->kind == MESSAGE_TABLE || first->kind == MESSAGE_HOLD) {
        bool is_news = first->kind == MESSAGE_TABLE;
        edge->sent_table = (struct table_news){is_news ? first->value : 0, is_news && first->id};
        edge->sent_whole_table = is_news && (edge->sent_whole_table || first->id);
    }
    edge->sent_end |= first->kind == MESSAGE_END;
}

static int64_t total_blocked_ns(const struct router *router, const struct edge *edge)
{
    int64_t blocked_ns = edge->blocked_ns;
    if (blocked_ns < 0)
        blocked_ns += router->host.wall_ns(router->host.context);
    return MAX_OF(blocked_ns, 0);
}

static void note_blocking(const struct router *router, struct edge *edge)
{
    bool is_blocked = edge->first != NULL;
    if (is_blocked == (edge->blocked_ns < 0))
        return;
    int64_t blocked_ns =
        total_blocked_ns(router, edge) - (is_blocked ? router->host.wall_ns(router->host.context) : 0);
    atomic_store_explicit(&edge->blocked_ns, blocked_ns, memory_order_relaxed);
}

static void send_waiting(struct router *router, struct edge *edge)
{
    while (edge->first) {
        if (!edge->first->batch)
            send_first_punctuation(router, edge);
        else if (!send_first_batch(router, edge))
            break;
        drop_first(router, edge);
    }
    note_blocking(router, edge);
}

static void enqueue(struct router *router, struct edge *edge, struct waiting content)
{
    struct waiting *waiting = pool_take(sizeof *waiting);
    *waiting = content;
    if (edge->last)
        edge->last->next = waiting;
    else
        edge->first = waiting;
    edge->last = waiting;
    send_waiting(router, edge);
}

void router_push_rows(struct router *router, uint32_t exit, const spate_batch *batch,
                      const spate_column *targets)
{
    struct edge *edge = &router->edges[exit];
    uint32_t copies = edge->input->grouping == GROUPING_ALL ? edge->channel_count : 1;
    edge->new_bytes += (double)batch_bytes(batch) * copies;
    router->waiting_batches++;
    enqueue(router, edge,
            (struct waiting){.batch = spate_batch_ref(batch), .targets = spate_column_ref(targets)});
}

void router_punctuate(struct router *router, enum message_kind kind, uint32_t id, int64_t value)
{
    for (struct edge *edge = router->edges; edge < router->edges + router->edge_count; edge++) {
        if (kind == MESSAGE_DRAIN)
            router->unanswered_drains += edge->channel_count;
        enqueue(router, edge, (struct waiting){.kind = kind, .id = id, .value = value});
    }
}

void router_take_credit(struct router *router, const struct message *credit)
{
    /* There is no channel if its task has retired since. */
    for (struct edge *edge = router->edges; edge < router->edges + router->edge_count; edge++) {
        struct channel *channel =
            edge->input_index == credit->input ? find_channel(edge, credit->from_task) : NULL;
        if (!channel)
            continue;
        channel->byte_limit = (uint64_t)credit->value;
        channel->batch_limit = credit->id;
        channel->window = credit->window;
        send_waiting(router, edge);
    }
}

static void open_to_new_task(struct router *router, struct edge *edge, const struct step *step)
{
    struct channel *opened = open_channel(edge, step->to_task, step->to_is_local);
    if (edge->sent_watermark != INT64_MIN || edge->sent_idle)
        send_on(router, edge, opened,
                (struct message){
                    .kind = MESSAGE_WATERMARK, .id = edge->sent_idle, .value = edge->sent_watermark});
    if (edge->sent_whole_table)
        send_on(router, edge, opened, (struct message){.kind = MESSAGE_TABLE, .id = true});
    if (edge->sent_table.edition)
        send_on(router, edge, opened,
                (struct message){.kind = MESSAGE_TABLE,
                                 .id = edge->sent_table.is_whole,
                                 .value = edge->sent_table.edition});
    if (edge->sent_end)
        send_on(router, edge, opened, (struct message){.kind = MESSAGE_END});
    /* It inherits the giver's broadcast state, so it goes on from the very row that the giver has reached. */
    const struct channel *giver = find_channel(edge, step->from_task);
    opened->next = giver->next;
    opened->end = giver->end;
}

static void close_channel(struct edge *edge, uint32_t index, uint32_t group_count)
{
    ARRAY_REMOVE(edge->channels, edge->channel_count, index);
    for (uint32_t group = 0; group < group_count; group++)
        edge->channel_of_group[group] -= edge->channel_of_group[group] > index;
}

static void move_on_edge(struct router *router, struct edge *edge, const struct step *step)
{
    enum grouping grouping = edge->input->grouping;
    bool must_deal_again = edge->first_is_dealt && grouping != GROUPING_ALL && !grouping_is_free(grouping);
    uint16_t unsent[SPATE_BATCH_ROWS];
    uint32_t unsent_count = must_deal_again ? edge_unsent_rows(edge, unsent) : 0;

    if (step->to_is_new)
        open_to_new_task(router, edge, step);
    struct channel *giver = find_channel(edge, step->from_task),
                   *receiver = find_channel(edge, step->to_task);
    send_on(router, edge, giver, (struct message){.kind = MESSAGE_COMMAND, .id = step->id});
    send_on(router, edge, receiver, (struct message){.kind = MESSAGE_COMMAND, .id = step->id});
    for (uint32_t i = 0; i < step->group_count; i++)
        edge->channel_of_group[step->groups[i]] = (uint16_t)(receiver - edge->channels);
    if (step->from_retires)
        close_channel(edge, (uint32_t)(giver - edge->channels), router->dealer.space.group_count);

    if (must_deal_again)
        edge_deal(edge, &router->dealer, unsent, unsent_count);
    send_waiting(router, edge);
}

void router_move(struct router *router, const struct step *step)
{
    for (struct edge *edge = router->edges; edge < router->edges + router->edge_count; edge++) {
        if (edge->stage == step->stage)
            move_on_edge(router, edge, step);
    }
}

uint32_t router_waiting(const struct router *router)
{
    return router->waiting_batches;
}

bool router_is_drained(const struct router *router)
{
    return router->unanswered_drains == 0;
}

void router_take_drained(struct router *router)
{
    router->unanswered_drains -= router->unanswered_drains > 0;
}

double router_measure_load(struct router *router, double fade)
{
    double load = 0;
    for (struct edge *edge = router->edges; edge < router->edges + router->edge_count; edge++) {
        double windows = 0;
        for (uint32_t i = 0; i < edge->channel_count; i++)
            windows += edge->channels[i].window;
        edge->recent_bytes = edge->recent_bytes * fade + edge->new_bytes;
        edge->new_bytes = 0;
        load = MAX_OF(load, edge->recent_bytes / (windows > 0 ? windows : UNKNOWN_WINDOW_BYTES));
    }
    return load;
}

void router_discount_load(struct router *router)
{
    for (uint32_t i = 0; i < router->edge_count; i++)
        router->edges[i].new_bytes = 0;
}

void router_describe_exits(const struct router *router, struct arena *arena, Spate__TaskMetrics *metrics)
{
    metrics->n_exits = router->edge_count;
    metrics->exits = arena_new(arena, router->edge_count, sizeof *metrics->exits);
    for (uint32_t i = 0; i < router->edge_count; i++) {
        Spate__TaskMetrics__Exit *exit = metrics->exits[i] = arena_new(arena, 1, sizeof *exit);
        spate__task_metrics__exit__init(exit);
        exit->to_operator = router->edges[i].operator_index;
        exit->input = router->edges[i].input_index;
        exit->blocked_ns = total_blocked_ns(router, &router->edges[i]);
    }
}
