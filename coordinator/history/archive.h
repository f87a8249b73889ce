/* What topologies looked like in the past, for charts and playback: frames that are thinned with age. */
#ifndef COORDINATOR_HISTORY_ARCHIVE_H
#define COORDINATOR_HISTORY_ARCHIVE_H

#include <jansson.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"

enum {
    ARCHIVE_TIERS = 3,
    ARCHIVE_MAX_FRAME_BYTES = 16 << 20 /* as JSON */
};

struct archive_limits {
    /* Of a topology's latest `span` frames, it keeps one in `stride`. The first stride is 1, and each divides
     * the next. */
    struct archive_tier {
        int64_t stride, span;
    } tiers[ARCHIVE_TIERS];
    int64_t bytes; /* of all topologies; the oldest frames go first */
};

/* At a frame a second: 15 minutes, 6 hours and 7 days. */
#define ARCHIVE_DEFAULT_LIMITS ((struct archive_limits){{{1, 900}, {10, 21600}, {300, 604800}}, 256 << 20})

struct archive;

/* For a NULL path it is in memory. */
int archive_new(const char *path, struct archive_limits limits, struct archive **archive,
                struct error *error) MUST_CHECK;
void archive_free(struct archive *archive);

/* `frame` is {time_ms, status, workers}. Where the clock has gone back, its time is moved up. */
int archive_add(struct archive *archive, uint64_t topology, json_t *frame, struct error *error) MUST_CHECK;

/* Drops the frames of all other topologies. */
int archive_keep_only(struct archive *archive, const uint64_t *topologies, size_t count,
                      struct error *error) MUST_CHECK;

/* Appends the JSON of the last frame at or before that time, or nothing if there is none. */
int archive_read_frame(struct archive *archive, uint64_t topology, int64_t at_ms, struct buffer *json,
                       struct error *error) MUST_CHECK;

struct archive_range {
    int64_t from_ms, to_ms; /* both included */
    int64_t points;
};

/* Appends {first_ms, last_ms, points}, with the last point of each of so many equal parts of the range. */
int archive_read_points(struct archive *archive, uint64_t topology, struct archive_range range,
                        struct buffer *json, struct error *error) MUST_CHECK;

#endif
