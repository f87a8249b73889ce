/* A track point as a file spells it, and the row that it becomes. */
#ifndef OPERATORS_FORMATS_GPX_POINT_H
#define OPERATORS_FORMATS_GPX_POINT_H

#include <spate.h>

#include "engine/base/buffer.h"

enum gpx_field {
    GPX_LATITUDE,
    GPX_LONGITUDE,
    GPX_ELEVATION,
    GPX_TIME,
    GPX_SEGMENT,
    GPX_TEXT_COUNT = GPX_SEGMENT, /* those before it are text in the file */
};

/* In the order of enum gpx_field. */
extern const spate_schema gpx_schema;
#define GPX_FIELDS_TEXT "{lat: float, lon: float, ele: float, time: time, segment: int}"

enum {
    GPX_MAX_TEXT_BYTES = 4096, /* of a value, and of `raw` */
    GPX_NO_SEGMENT = -1,
};

/* Zero is empty. */
struct gpx_point {
    uint64_t line;
    int64_t segment;
    struct buffer texts[GPX_TEXT_COUNT]; /* empty if absent; cut one byte beyond the limit */
    struct buffer raw;                   /* the start of the element */
};

void gpx_point_clear(struct gpx_point *point);
void gpx_point_fini(struct gpx_point *point);
void gpx_point_add_text(struct gpx_point *point, enum gpx_field field, spate_string text);

/* Adds a row to a batch of `fields`, which are among those of gpx_schema. Or returns false, with a reason. */
bool gpx_point_to_row(const struct gpx_point *point, const spate_schema *fields, spate_batch *batch,
                      struct buffer *reason);

#endif
