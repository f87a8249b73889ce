/* Faces for the pretended workers of core_rig.h. A node's address is "NAME:6363", and its key is its name. */
#ifndef TESTS_SUPPORT_RIG_NODES_H
#define TESTS_SUPPORT_RIG_NODES_H

#include "engine/base/memory.h"
#include "engine/ndn/identity.h"
#include "tests/support/core_rig.h"

struct rig_node {
    struct rig_peer *peer;
    struct ndn_key key;
    Spate__NodeReport report;
    Spate__Directory *directory; /* the latest, or NULL */
    uint32_t directory_count;
    bool is_slow; /* it reports a directory only in rig_node_report */
    struct buffer
        arrivals; /* such as "/fn/a [1] ": each piece of code, and each directory's number of functions */
    struct arena arena;
};

/* Invites a worker, which joins and reports its face. */
struct rig_node *rig_node_add(const char *name);

/* A new process with the same streams. */
void rig_node_restart(struct rig_node *node);

/* Freezes it until the coordinator counts it as lost. */
void rig_node_lose(struct rig_node *node);
void rig_node_report(struct rig_node *node);

/* Adds or changes a stream, without a report. */
void rig_node_set_stream(struct rig_node *node, const char *name, uint64_t next, bool is_open);

void rig_revoke(const char *name);

/* Takes the place of rig_end. */
void rig_nodes_end(void);

#endif
