/* Watches one task's channels for faults that cost memory or time, and so would not show in the output. */
#ifndef TESTS_SUPPORT_SIMULATION_MONITOR_H
#define TESTS_SUPPORT_SIMULATION_MONITOR_H

#include "engine/task/message.h"

/* Zero is a valid new one. */
struct monitor {
    struct watched_channel *channels;
    uint32_t channel_count, last_found;
    uint32_t commanded; /* the channel that has had the first of a pair of command tuples, plus one */
    uint64_t credited_bytes, widest_row_bytes;
};

void monitor_fini(struct monitor *monitor);
void monitor_note_arrival(struct monitor *monitor, const struct message *message);

/* What is wrong with sending this, or NULL. `rows_in` is how many the task has processed. */
const char *monitor_check_sending(struct monitor *monitor, const struct message *message, uint64_t rows_in);

#endif
