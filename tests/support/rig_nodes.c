#include "tests/support/rig_nodes.h"

#include "engine/base/protobuf.h"
#include "engine/crypto/keys.h"
#include "tests/support/rig_workers.h"
#include "tests/support/suite.h"

static struct rig_node *nodes[RIG_MAX_PEERS];
static size_t node_count;

static void queue_report(struct rig_node *node)
{
    node->report.directory_version = node->directory ? node->directory->version : 0;
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_NODE;
    message.node = &node->report;
    session_send(&node->peer->session, &message.base);
}

static void take_code(struct rig_node *node, ProtobufCBinaryData packed)
{
    uint8_t signer[SIGNER_BYTES];
    Spate__NamedFunction *function = (Spate__NamedFunction *)open_signed(
        spate_bytes(packed.data, packed.len), &spate__named_function__descriptor, signer);
    ASSERT_THAT(function, "%s got code whose signature does not hold", node->peer->name);
    buffer_printf(&node->arrivals, "%s ", function->name);
    protobuf_free(function);
}

static void take_directory(struct rig_node *node, const Spate__Directory *directory)
{
    ASSERT_THAT(directory->version > (node->directory ? node->directory->version : 0),
                "the version has not risen");
    protobuf_free(node->directory);
    node->directory = protobuf_copy(&directory->base);
    node->directory_count++;
    buffer_printf(&node->arrivals, "[%zu] ", directory->n_functions);
    if (!node->is_slow)
        queue_report(node);
}

static struct rig_node *node_of(const struct rig_peer *worker)
{
    size_t at = 0;
    while (at < node_count && nodes[at]->peer != worker)
        at++;
    ASSERT_THAT(at < node_count, "%s has no face, but was sent what is for nodes", worker->name);
    return nodes[at];
}

static void take_order(struct rig_peer *worker, const Spate__ToWorker *order)
{
    if (order->body_case == SPATE__TO_WORKER__BODY_FUNCTION)
        take_code(node_of(worker), order->function);
    else if (order->body_case == SPATE__TO_WORKER__BODY_DIRECTORY)
        take_directory(node_of(worker), order->directory);
}

void rig_node_report(struct rig_node *node)
{
    queue_report(node);
    rig_flush(node->peer);
    rig_deliver_letters();
}

struct rig_node *rig_node_add(const char *name)
{
    rig.on_order = take_order;
    struct rig_node *node = nodes[node_count++] = memory_new(1, sizeof *node);
    node->peer = rig_join(rig_invite(name, "worker"));
    memcpy(node->key.bytes, name, strnlen(name, NDN_KEY_BYTES));
    spate__node_report__init(&node->report);
    node->report.address = arena_format(&node->arena, "%s:6363", name);
    node->report.key = (ProtobufCBinaryData){NDN_KEY_BYTES, node->key.bytes};
    rig_node_report(node);
    return node;
}

void rig_node_restart(struct rig_node *node)
{
    node->peer->is_disconnected = true;
    protobuf_free(node->directory);
    node->directory = NULL;
    node->arrivals.size = 0;
    node->peer = rig_join(rig_connect(node->peer->name));
    rig_node_report(node);
}

void rig_node_lose(struct rig_node *node)
{
    node->peer->is_frozen = true;
    rig_pass_seconds(RIG_WORKER_TIMEOUT_S + 1);
}

void rig_node_set_stream(struct rig_node *node, const char *name, uint64_t next, bool is_open)
{
    Spate__NodeReport *report = &node->report;
    size_t at = 0;
    while (at < report->n_streams && strcmp(report->streams[at]->name, name) != 0)
        at++;
    if (at == report->n_streams)
        *ARRAY_PUSH(report->streams, report->n_streams) =
            arena_new(&node->arena, 1, sizeof **report->streams);
    Spate__NodeReport__Stream *stream = report->streams[at];
    spate__node_report__stream__init(stream);
    stream->name = arena_text(&node->arena, name);
    stream->next = next;
    stream->is_open = is_open;
}

void rig_revoke(const char *name)
{
    Spate__Request__Revoke revoke = SPATE__REQUEST__REVOKE__INIT;
    revoke.name = (char *)name;
    rig_expect_success(rig_ask(rig.peers[0], RIG_REQUEST(REVOKE, .revoke = &revoke)));
}

void rig_nodes_end(void)
{
    for (; node_count > 0; node_count--) {
        struct rig_node *node = nodes[node_count - 1];
        protobuf_free(node->directory);
        free(node->report.streams);
        buffer_fini(&node->arrivals);
        arena_fini(&node->arena);
        free(node);
    }
    rig_end();
}
