/* What the parts that read an infrastructure file share. Private to them. */
#ifndef COORDINATOR_SCHEDULER_INFRASTRUCTURE_FILE_H
#define COORDINATOR_SCHEDULER_INFRASTRUCTURE_FILE_H

#include "coordinator/scheduler/infrastructure.h"
#include "engine/config/options.h"
#include "engine/topology/place.h"

enum {
    INFRASTRUCTURE_MAX_OFFERS = 64, /* of one node or configuration */
    INFRASTRUCTURE_MAX_CATEGORIES = 64,
    INFRASTRUCTURE_MAX_LAUNCHER_WORDS = 256,
};

struct infrastructure_reader {
    struct infrastructure *infrastructure;
    struct arena *arena;          /* the infrastructure's */
    struct option_reader options; /* with the arena of the document, which goes once the file is read */
    struct error *error;
};

/* A section that is left out is NULL. Each leaves its error in the reader. */
int node_configs_read(const struct infrastructure_reader *reader, const spate_node *section,
                      const spate_node *nodes) MUST_CHECK;
int link_configs_read(const struct infrastructure_reader *reader, const spate_node *section) MUST_CHECK;
int offers_read(const struct infrastructure_reader *reader, const spate_node *map,
                struct offers *offers) MUST_CHECK;

/* Once all offers are read. */
int categories_read(const struct infrastructure_reader *reader, const spate_node *section) MUST_CHECK;

#endif
