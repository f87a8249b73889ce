#include "coordinator/store/copy.h"

#include "engine/base/memory.h"

struct copying {
    struct store *from, *to;
    struct error *error;
    int status;
    struct arena arena;
    struct store_stream *streams;
    size_t stream_count;
    struct store_topology *topologies;
    size_t topology_count;
    uint64_t id; /* of the topology in hand */
};

static void copy_member(void *context, const struct store_member *member)
{
    struct copying *copying = context;
    copying->status = copying->status || copying->to->add_member(copying->to, member, copying->error);
}

static void copy_function(void *context, const struct store_function *function)
{
    struct copying *copying = context;
    copying->status = copying->status || copying->to->save_function(copying->to, function, copying->error);
}

static void copy_event(void *context, const char *json)
{
    struct copying *copying = context;
    copying->status =
        copying->status || copying->to->add_event(copying->to, copying->id, json, copying->error);
}

static bool copy_chunk(void *context, const struct store_chunk *stored)
{
    struct copying *copying = context;
    Spate__LogChunk chunk = SPATE__LOG_CHUNK__INIT;
    chunk.stream = stored->stream;
    chunk.text = (ProtobufCBinaryData){stored->size, (uint8_t *)stored->text};
    copying->status =
        copying->status || copying->to->append_log(copying->to, copying->id, &chunk, copying->error);
    return copying->status == 0;
}

static void collect_stream(void *context, const struct store_stream *stream)
{
    struct copying *copying = context;
    struct store_stream *copy = ARRAY_PUSH(copying->streams, copying->stream_count);
    *copy = *stream;
    copy->name = arena_text(&copying->arena, stream->name);
    copy->worker = arena_text(&copying->arena, stream->worker);
}

static void collect_topology(void *context, const struct store_topology *topology)
{
    struct copying *copying = context;
    struct store_topology *copy = ARRAY_PUSH(copying->topologies, copying->topology_count);
    *copy = *topology;
    copy->name = arena_text(&copying->arena, topology->name);
    copy->state = arena_text(&copying->arena, topology->state);
    copy->status = arena_text(&copying->arena, topology->status);
    copy->failure = topology->failure ? arena_text(&copying->arena, topology->failure) : NULL;
}

static int copy_topology(struct copying *copying, struct store_topology *topology, bool with_job)
{
    struct store *from = copying->from, *to = copying->to;
    struct error *error = copying->error;
    struct store_submission submission;
    if (from->read_submission(from, topology->id, &submission, error))
        return ERROR_FAILED;
    copying->id = topology->id;
    bool has_failed =
        to->add_topology(to, topology, submission.source, submission.graph, error) ||
        (with_job && submission.record && to->save_job(to, topology->id, submission.record, false, error)) ||
        from->read_events(from, topology->id, copy_event, copying, error) ||
        from->read_log(from, topology->id, 0, copy_chunk, copying, error) || copying->status;
    store_submission_fini(&submission);
    if (has_failed)
        error_prefix(error, "cannot copy the topology '%s'", topology->name);
    return has_failed ? ERROR_FAILED : 0;
}

int store_copy(struct store *from, struct store *to, bool with_jobs, struct error *error)
{
    struct copying copying = {.from = from, .to = to, .error = error};
    bool has_failed = from->read_members(from, copy_member, &copying, error) ||
                      from->read_functions(from, copy_function, &copying, error) || copying.status ||
                      from->read_streams(from, collect_stream, &copying, error) ||
                      to->save_streams(to, copying.streams, copying.stream_count, error) ||
                      from->read_topologies(from, NULL, collect_topology, &copying, error);
    for (size_t i = 0; !has_failed && i < copying.topology_count; i++)
        has_failed = copy_topology(&copying, &copying.topologies[i], with_jobs);
    /* Only now do any end, since adding a topology may drop ended ones. */
    for (size_t i = 0; !has_failed && i < copying.topology_count; i++)
        has_failed = to->update_topology(to, &copying.topologies[i], error);
    free(copying.streams);
    free(copying.topologies);
    arena_fini(&copying.arena);
    return has_failed ? ERROR_FAILED : 0;
}
