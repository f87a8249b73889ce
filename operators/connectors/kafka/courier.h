/* Commits parcels to Kafka, each once, however often that was tried before and by whom. */
#ifndef OPERATORS_CONNECTORS_KAFKA_COURIER_H
#define OPERATORS_CONNECTORS_KAFKA_COURIER_H

#include "operators/connectors/kafka/depot.h"

struct courier {
    struct producer producer;
    bool knows_marker;
    int64_t marker;      /* it holds until the producer is fenced, after which that can commit nothing */
    uint64_t checkpoint; /* the latest of this run that is known to be stored, or 0 */
};

/* Both wait out any outage. The first gets ready for this task's next parcel. The second delivers and removes
 * those that `checkpoint` covers. */
int courier_connect(spate_task *task, struct courier *courier, struct depot *depot) MUST_CHECK;
int courier_deliver(spate_task *task, struct courier *courier, struct depot *depot) MUST_CHECK;

#endif
