/* Follows the elements of a GPX document, and gathers each track point's values. It knows no XML syntax. */
#ifndef OPERATORS_FORMATS_GPX_OUTLINE_H
#define OPERATORS_FORMATS_GPX_OUTLINE_H

#include "operators/formats/gpx/point.h"

/* Zero is the start of a document. Depths count the root as 1, and are 0 outside of what they are named for.
 */
struct outline {
    uint32_t depth;
    uint32_t segment_depth, point_depth, value_depth;
    uint32_t ignored_depth; /* of an element whose content is passed over */
    enum gpx_field value;
    struct buffer prefix; /* of the point's name, with its colon */
    struct gpx_point point;
    uint64_t segments, track_points, route_points, waypoints; /* begun so far */
};

enum outline_event {
    OUTLINE_NOTHING,
    OUTLINE_NOT_GPX,
    OUTLINE_POINT_BEGINS,
    OUTLINE_POINT_ENDS,
    OUTLINE_DOCUMENT_ENDS,
};

/* `attributes` has names and values in turn, and then NULL. */
enum outline_event outline_open(struct outline *outline, const char *name, const char **attributes);
enum outline_event outline_close(struct outline *outline);
void outline_add_text(struct outline *outline, spate_string text);
void outline_fini(struct outline *outline);

#endif
