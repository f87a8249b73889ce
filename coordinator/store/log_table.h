/* The table `logs` of a database: topology, position, stream and text. store.h says what the calls mean. */
#ifndef COORDINATOR_STORE_LOG_TABLE_H
#define COORDINATOR_STORE_LOG_TABLE_H

#include "coordinator/store/database.h"
#include "coordinator/store/store.h"

int log_table_end(struct database *database, uint64_t log, uint64_t *end, struct error *error) MUST_CHECK;

/* `position` is the end, or beyond it. */
int log_table_add(struct database *database, uint64_t log, uint64_t position, const Spate__LogChunk *chunk,
                  uint64_t limit_bytes, struct error *error) MUST_CHECK;
int log_table_read(struct database *database, uint64_t log, uint64_t position, store_chunk_visitor *visit,
                   void *context, struct error *error) MUST_CHECK;
int log_table_find_tail(struct database *database, uint64_t log, uint64_t bytes, uint64_t *position,
                        struct error *error) MUST_CHECK;

#endif
