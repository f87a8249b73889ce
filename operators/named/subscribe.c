/* The `subscribe` spout: reads a named stream, plain or computed, through a node. */
#include "engine/config/node.h"
#include "engine/named/follower.h"
#include "engine/named/query.h"
#include "engine/topology/plan.h"
#include "operators/connectors/common/outage.h"
#include "operators/connectors/common/payload.h"
#include "operators/named/key_files.h"

#define SETTLING_NS (2 * SPATE_SECOND) /* longer than a node takes to find that it has no route */

enum {
    MAX_TRUSTED_KEYS = 256
};

struct subscribe_options {
    const char *name, *from, *address, *identity_path;
    int64_t count;
    int method; /* enum join_method */
    const spate_node *trust;
    struct payload_options payload;

    /* Planned */
    struct arena arena;
    struct formula stream;
    const char *text;
    enum follow_start start;
    uint64_t first;
    struct key_list trusted;
};

/* Stored. */
struct position {
    uint64_t next;
    uint64_t read_count;
    uint64_t has_joined; /* before that, `next` means nothing */
};

struct subscriber {
    struct position *position; /* NULL while another task has the one split */
    struct ndn_identity identity;
    struct consumer consumer;
    struct follower follower;
    struct payload_decoder *decoder;
    struct outage outage;
    int64_t opened_ns;
    struct buffer wrapped;
};

static const struct metadata_kind metadata_kinds[] = {{"seq", SPATE_INT}, {0}};

static int plan_stream(spate_plan *plan, struct subscribe_options *options)
{
    const spate_node *given = spate_plan_option(plan, "name");
    struct buffer name = {0}, text = {0};
    struct query query = {0};
    struct error error;
    if (given->pattern)
        return spate_plan_error(plan, given,
                                "a stream's name cannot depend on a worker's ${env:NAME}; use a param");
    int status = query_name_from_text(options->name, &name, &error);
    if (!status)
        query_parse(buffer_view(&name), &query);
    if (!status && query.kind != QUERY_WHOLE)
        status = error_set(&error, ERROR_INVALID, "name the stream itself; `from` says where to begin");
    if (!status && !(status = query_formula(&query, &options->arena, &options->stream, &error)) &&
        !(status = formula_make_stream(&options->stream, &options->arena, &error)))
        formula_print(&options->stream, &text);
    options->text = arena_text(&options->arena, buffer_text(&text));
    buffer_fini(&name);
    buffer_fini(&text);
    return status ? spate_plan_error(plan, given, "%s", error.message) : SPATE_OK;
}

static int plan_address(spate_plan *plan, struct subscribe_options *options)
{
    const spate_node *given = spate_plan_option(plan, "ndn");
    struct address address;
    struct error error;
    if (!given)
        options->address = plan_use_node(plan, NULL).address;
    else if (!given->unresolved && address_parse_listened(options->address, &address, &error))
        return spate_plan_error(plan, given, "%s", error.message);
    return SPATE_OK;
}

static int plan(spate_plan *plan, void *untyped)
{
    struct subscribe_options *options = untyped;
    if (!follow_start_parse(options->from, &options->start, &options->first))
        return spate_plan_error(plan, spate_plan_option(plan, "from"),
                                "`from` must be start, latest or a number, not '%s'", options->from);
    if (plan_stream(plan, options) || plan_address(plan, options) ||
        key_files_plan(plan, options->trust, MAX_TRUSTED_KEYS, &options->trusted))
        return SPATE_FAILED;
    if (options->identity_path)
        spate_plan_path(plan, options->identity_path, SPATE_PATH_READ);
    spate_plan_shared_paths(plan); /* any node will do, and any copy of the key */
    if (options->count > 0)
        spate_plan_finite(plan);
    spate_plan_single_task(plan, "it reads one stream in order");
    spate_plan_state_layout(plan, options->text);
    return payload_plan_reading(plan, &options->payload, metadata_kinds);
}

static void release(void *untyped)
{
    struct subscribe_options *options = untyped;
    arena_fini(&options->arena);
}

static int prepare(spate_task *task)
{
    const struct subscribe_options *options = spate_options(task);
    struct subscriber *subscriber = spate_context(task);
    struct consumer *consumer = &subscriber->consumer;
    struct error error;
    if (!options->address)
        return spate_give_up(task, "it has no node to ask: give --ndn, or set `ndn` to the address of one");
    if (address_parse_listened(options->address, &consumer->address, &error) ||
        (options->identity_path && ndn_identity_read(&subscriber->identity, options->identity_path, &error)))
        return spate_give_up(task, "%s", error.message);
    consumer->identity = options->identity_path ? &subscriber->identity : NULL;
    consumer->trusted = options->trusted.keys;
    consumer->trusted_count = options->trusted.count;
    subscriber->decoder = payload_decoder_new(task, &options->payload);
    return SPATE_OK;
}

static int open_split(spate_task *task, spate_split *split)
{
    const struct subscribe_options *options = spate_options(task);
    struct subscriber *subscriber = spate_context(task);
    struct follower *follower = &subscriber->follower;
    const struct position *position = subscriber->position = spate_split_position(split);
    uint64_t count = options->count > 0 ? (uint64_t)options->count : UINT64_MAX;
    subscriber->opened_ns = spate_now(task);
    memset(follower, 0, sizeof *follower);
    follower->consumer = &subscriber->consumer;
    follower->stream = &options->stream;
    follower->method = options->method;
    follower->start = position->has_joined ? FOLLOW_FROM_NUMBER : options->start;
    follower->next = position->has_joined ? position->next : options->first;
    follower->count = count - MIN_OF(position->read_count, count);
    return SPATE_OK;
}

static void close_split(spate_task *task, spate_split *split)
{
    (void)split;
    struct subscriber *subscriber = spate_context(task);
    if (subscriber->position)
        follower_fini(&subscriber->follower);
    subscriber->position = NULL;
}

static void cleanup(spate_task *task)
{
    struct subscriber *subscriber = spate_context(task);
    close_split(task, NULL);
    consumer_fini(&subscriber->consumer);
    ndn_identity_fini(&subscriber->identity);
    payload_decoder_free(subscriber->decoder);
    buffer_fini(&subscriber->wrapped);
}

static int take_element(spate_task *task, struct subscriber *subscriber, const struct answer *answer)
{
    const struct subscribe_options *options = spate_options(task);
    uint64_t number = subscriber->follower.next - 1;
    struct payload_message message = {.bytes = buffer_view(&answer->text),
                                      .metadata = &(struct metadata_value){.number = (int64_t)number},
                                      .source = spate_text(options->text),
                                      .number = number};
    if (answer->refusal) {
        message.defect = message.bytes;
        message.bytes = spate_text("");
    } else if (message.bytes.data[0] != '{') {
        subscriber->wrapped.size = 0;
        buffer_printf(&subscriber->wrapped, "{\"value\":%.*s}", SPATE_STRING_ARGS(message.bytes));
        message.bytes = buffer_view(&subscriber->wrapped);
    }
    subscriber->position->read_count++;
    return payload_decode(subscriber->decoder, &message);
}

static int take_refusal(spate_task *task, struct subscriber *subscriber, const struct answer *answer)
{
    spate_string message = buffer_view(&answer->text);
    if (!refusal_may_pass(answer->refusal))
        return spate_give_up(task, "%.*s", SPATE_STRING_ARGS(message));
    outage_note(task, &subscriber->outage, "%.*s", SPATE_STRING_ARGS(message));
    spate_wake_at(task, subscriber->outage.retry_at_ns);
    return SPATE_WAIT;
}

static int wait_for_more(spate_task *task, struct subscriber *subscriber)
{
    struct consumer *consumer = &subscriber->consumer;
    /* A request for a future element gets no answer, so a silence without a refusal counts as connected. */
    if (!subscriber->outage.is_connected && consumer->link.output.size == 0 &&
        spate_now(task) > MAX_OF(subscriber->outage.retry_at_ns, subscriber->opened_ns) + SETTLING_NS)
        outage_end(task, &subscriber->outage);
    int64_t patience_ns = consumer_patience_ns(consumer);
    spate_wake_at(task,
                  spate_now(task) +
                      (subscriber->outage.is_connected ? patience_ns : MIN_OF(patience_ns, SETTLING_NS)));
    if (consumer_descriptor(consumer) >= 0)
        spate_wake_on_readable(task, consumer_descriptor(consumer));
    return SPATE_WAIT;
}

static int next_tuple(spate_task *task)
{
    struct subscriber *subscriber = spate_context(task);
    if (!subscriber->position)
        return SPATE_END;
    if (!subscriber->outage.is_connected && spate_now(task) < subscriber->outage.retry_at_ns) {
        spate_wake_at(task, subscriber->outage.retry_at_ns);
        return SPATE_WAIT;
    }
    consumer_pump(&subscriber->consumer, 0);
    const struct answer *answer;
    enum follow_event event;
    while ((event = follower_next(&subscriber->follower, &answer)) == FOLLOW_ELEMENT) {
        outage_end(task, &subscriber->outage);
        if (take_element(task, subscriber, answer))
            return SPATE_FAILED;
        if (payload_rows_taken(subscriber->decoder) >= spate_rows_wanted(task))
            break;
    }
    subscriber->position->has_joined |= subscriber->follower.has_joined;
    subscriber->position->next = subscriber->follower.next;
    bool has_emitted = payload_rows_taken(subscriber->decoder) > 0;
    if (payload_flush(subscriber->decoder))
        return SPATE_FAILED;
    if (event == FOLLOW_REFUSED)
        return take_refusal(task, subscriber, answer);
    return event == FOLLOW_END ? SPATE_END : has_emitted ? SPATE_OK : wait_for_more(task, subscriber);
}

#define AT(member) offsetof(struct subscribe_options, member)

static const spate_option option_table[] = {
    {"name", SPATE_OPTION_STRING, AT(name), .flags = SPATE_OPTION_REQUIRED,
     .help = "The stream, such as /runner/ana or origin(/runner/ana)."},
    {"fields", SPATE_OPTION_FIELDS, AT(payload.format.fields),
     .help = "The name and type of each member to read, where a bare result is `value`; without any, `line` "
             "has the JSON."},
    {"from", SPATE_OPTION_STRING, AT(from), .fallback = "start",
     .help = "Where to begin: at start, which is the oldest element, at latest, or at a number."},
    {"count", SPATE_OPTION_INT, AT(count), .minimum = "1",
     .help = "End after this many elements; by default it never ends."},
    {"metadata", SPATE_OPTION_NODE, AT(payload.metadata), .choices = "{field: seq}",
     .help = "A further field for the element's number."},
    {"ndn", SPATE_OPTION_STRING, AT(address),
     .help = "HOST:PORT of the node to ask; by default its own worker's."},
    {"identity", SPATE_OPTION_PATH, AT(identity_path),
     .help = "The file on the worker with a reader's key, for a private stream."},
    {"trust", SPATE_OPTION_NODE, AT(trust), .choices = "[FILE.pub, ...]",
     .help = "Take only elements that are signed under these keys of clusters or nodes."},
    {"join", SPATE_OPTION_CHOICE, AT(method), .fallback = "manifest", .choices = JOIN_CHOICES,
     .help = "How to find the oldest and the latest element."},
    {0},
};

SPATE_SPOUT(subscribe, .summary = "Reads a named stream, plain or computed",
            .emits = "`fields`, then `metadata`", .options = option_table,
            .options_size = sizeof(struct subscribe_options), .context_size = sizeof(struct subscriber),
            .plan = plan, .release = release, .prepare = prepare, .cleanup = cleanup,
            .position_size = sizeof(struct position), .open_split = open_split, .close_split = close_split,
            .next_tuple = next_tuple);
