/* Cuts what one client sends into lines. Each is a message of its own in the spool, so that the rows do not
 * depend on how the network has cut the bytes. */
#ifndef OPERATORS_CONNECTORS_TCP_LINES_H
#define OPERATORS_CONNECTORS_TCP_LINES_H

#include "engine/base/buffer.h"
#include "operators/connectors/spool/spool.h"

/* Set the first four, and leave the rest zero. */
struct tcp_lines {
    struct spool *spool;
    const struct format_options *format;
    const char *peer;
    size_t limit; /* of a line without its end */

    struct buffer held; /* the CSV header, if there is one, and then the line so far */
    size_t header_size;
    bool is_skipping; /* the rest of a line that is too long */
    int64_t received_ns;
};

extern const struct metadata_kind tcp_lines_kinds[];

/* These wait for room in the spool, but do not sync it. False means that it has closed. */
bool tcp_lines_take(struct tcp_lines *lines, spate_string bytes) MUST_CHECK;
bool tcp_lines_end(struct tcp_lines *lines) MUST_CHECK;

void tcp_lines_fini(struct tcp_lines *lines);

#endif
