/* Finds the track points in the bytes of a GPX file, one at a time and from its start. */
#ifndef OPERATORS_FORMATS_GPX_SCANNER_H
#define OPERATORS_FORMATS_GPX_SCANNER_H

#include "operators/formats/gpx/outline.h"
#include "operators/formats/gpx/xml.h"

enum scan_result {
    SCAN_HUNGRY,
    SCAN_POINT,    /* it is in `outline.point`, and ends at `offset` */
    SCAN_DOCUMENT, /* `</gpx>` has come, or the end of a blank file */
    SCAN_END,
    SCAN_FAILED,
};

/* Zero is the start of a file. It must not move. */
struct gpx_scanner {
    struct outline outline;
    uint64_t offset; /* all before it has been dealt with */

    struct xml xml;                    /* opened at the first byte that is not white space */
    uint64_t blank_bytes, blank_lines; /* before that */
    uint64_t fed_offset;               /* expat has a copy up to here */
    uint64_t point_offset;             /* where the latest point begins */
    uint64_t closing_line;             /* that of `</gpx>`, once it has come */
    bool is_suspended, has_fed_last;
    enum scan_result found;
    struct error refusal; /* with SCAN_FAILED in `found` */
};

/* `input` starts at `offset`, and reaches at least as far as in the call before. */
enum scan_result gpx_scan(struct gpx_scanner *scanner, spate_string input, bool is_last,
                          struct error *error) MUST_CHECK;

/* The one that it has got to, from 1. */
uint64_t gpx_scanner_line(const struct gpx_scanner *scanner);
void gpx_scanner_fini(struct gpx_scanner *scanner);

#endif
