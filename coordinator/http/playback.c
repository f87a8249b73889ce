/* The requests for a topology's past. */
#include <inttypes.h>

#include "coordinator/http/internal.h"

enum {
    DEFAULT_POINTS = 300
};

/* The core refuses an unknown name in its own words, and suggests another. */
static int explain_unknown(struct inquiry *inquiry)
{
    return inquiry_ask(inquiry, REQUEST(STATUS, .status = TARGET(inquiry->names[0])), present_json);
}

int serve_history(struct inquiry *inquiry, struct error *error)
{
    if (!inquiry->topology)
        return explain_unknown(inquiry);
    struct archive_range range = {input_number(inquiry, "from", 0), input_number(inquiry, "to", INT64_MAX),
                                  input_number(inquiry, "points", DEFAULT_POINTS)};
    struct buffer json = {0};
    int status = archive_read_points(inquiry->api->recorder.archive, inquiry->topology, range, &json, error);
    if (status == 0)
        inquiry_answer_text(inquiry, buffer_text(&json));
    buffer_fini(&json);
    return status;
}

static void present_live_frame(struct inquiry *inquiry, const Spate__Reply *reply)
{
    char *workers = json_compact(inquiry->kept);
    char *frame = string_format("{\"time_ms\":%" PRId64 ",\"status\":%s,\"workers\":%s}",
                                clock_wall_ns() / MILLISECOND_NS, reply->json, workers);
    inquiry_answer_text(inquiry, frame);
    free(frame);
    free(workers);
}

int serve_frame(struct inquiry *inquiry, struct error *error)
{
    int64_t at_ms = input_number(inquiry, "at", -1);
    if (!inquiry->topology)
        return explain_unknown(inquiry);
    if (at_ms < 0) {
        inquiry->kept = core_workers(inquiry->api->core, core_time_now());
        return inquiry_ask(inquiry, REQUEST(STATUS, .status = TARGET(inquiry->names[0])), present_live_frame);
    }
    struct buffer json = {0};
    int status = archive_read_frame(inquiry->api->recorder.archive, inquiry->topology, at_ms, &json, error);
    if (status == 0 && json.size > 0)
        inquiry_answer_text(inquiry, buffer_text(&json));
    else if (status == 0)
        exchange_refuse(inquiry->exchange, MHD_HTTP_NOT_FOUND,
                        "the history of '%s' does not go back that far", inquiry->names[0]);
    buffer_fini(&json);
    return status;
}
