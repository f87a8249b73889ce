/* A message as it is stored in a spool. docs/formats.md has the layout. */
#ifndef OPERATORS_CONNECTORS_SPOOL_RECORD_H
#define OPERATORS_CONNECTORS_SPOOL_RECORD_H

#include "engine/base/buffer.h"
#include "operators/connectors/spool/spool.h"

enum {
    RECORD_HEADER_BYTES = 12
};

/* Appends a record. Its checksum starts from `seed`, so that it is valid in one place of one spool only.
 * Returns false, having appended nothing, if it is too large. */
bool record_append(struct buffer *records, const struct payload_options *options,
                   const struct payload_message *message, uint64_t seed);

/* The size of the record that has this header, or 0 if none can. */
size_t record_size(const char *header);

bool record_is_intact(spate_string record, uint64_t seed);

/* Of one that is intact. The message borrows from it and from `values`, and lacks its number. Metadata that
 * was not stored is null. */
bool record_parse(spate_string record, const struct payload_options *options, struct payload_message *message,
                  struct metadata_value values[PAYLOAD_MAX_KINDS]);

#endif
