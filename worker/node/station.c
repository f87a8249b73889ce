/* Setting a node's parts up and taking them down, and what concerns them all. */
#include "engine/base/protobuf.h"
#include "worker/node/internal.h"

void station_init(struct station *station)
{
    station->listener = -1;
    struct ring *rings[] = {&station->agenda,     &station->faces,   &station->routes,
                            &station->neighbours, &station->streams, &station->pendings};
    for (size_t i = 0; i < COUNT_OF(rings); i++)
        ring_init(rings[i]);
    cache_init(&station->store, 0);
    cache_init(&station->results, RESULT_CACHE_BYTES);
    cache_init(&station->notes, NOTE_CACHE_BYTES);
    uv_idle_init(&station->loop, &station->agenda_runner);
    uv_timer_init(&station->loop, &station->sweeper);
    uv_timer_init(&station->loop, &station->listening_pause);
    uv_fs_event_init(&station->loop, &station->root_watch);
}

void station_close(struct station *station)
{
    while (ring_take(&station->agenda))
        continue;
    uv_close((uv_handle_t *)&station->agenda_runner, NULL);
    pending_close_all(station);
    forget_all(station); /* at once, rather than for each stream that goes */
    faces_close_all(station);
    shelf_close(station);
    uv_close((uv_handle_t *)&station->sweeper, NULL);
    uv_close((uv_handle_t *)&station->listening_pause, NULL);
    uv_close((uv_handle_t *)&station->root_watch, NULL);
}

void station_fini(struct station *station)
{
    routes_fini(station);
    library_fini(station);
    forget_all(station);
    item_table_fini(&station->computation_table);
    protobuf_free(station->directory);
    ndn_identity_fini(&station->identity);
    buffer_fini(&station->key);
    free(station->worker);
    free(station->stream_root);
}

void station_follow_directory(struct station *station, Spate__Directory *directory)
{
    Spate__Directory *earlier = station->directory;
    station->directory = directory;
    if (earlier)
        forget_outdated(station, earlier, directory);
    routes_follow_directory(station);
    library_follow_directory(station);
    protobuf_free(earlier);
    pending_dispatch_unrouted(station);
}

struct node_counters station_counters(const struct station *station)
{
    struct node_counters counters = station->counters;
    counters.pending = station->pending_table.count;
    counters.stored_packets = station->store.table.count;
    counters.stored_bytes = station->store.bytes;
    counters.computing = station->computation_table.count;
    return counters;
}
