/* The pretended workers and runners of core_rig.h, and what they need of the rig. */
#ifndef TESTS_SUPPORT_RIG_WORKERS_H
#define TESTS_SUPPORT_RIG_WORKERS_H

#include "tests/support/core_rig.h"

/* Takes a ToWorker. */
void rig_obey(struct rig_peer *worker, ProtobufCBinaryData bytes);
void rig_queue_signs_of_life(struct rig_peer *worker);

/* From core_rig.c. */
ProtobufCBinaryData rig_pack(const ProtobufCMessage *message);
void rig_flush(struct rig_peer *worker);
void rig_deliver_letters(void);

#endif
