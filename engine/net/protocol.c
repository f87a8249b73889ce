#include "engine/net/protocol.h"

#include <stdio.h>

#include "engine/base/common.h"

const struct versions protocol_spoken = {PROTOCOL_OLDEST_VERSION, PROTOCOL_VERSION};

struct versions versions_in_common(struct versions one, struct versions other)
{
    return (struct versions){MAX_OF(one.oldest, other.oldest), MIN_OF(one.newest, other.newest)};
}

uint32_t versions_highest(struct versions range)
{
    return range.oldest <= range.newest ? range.newest : 0;
}

struct versions_text versions_describe(struct versions range)
{
    struct versions_text described;
    if (range.oldest == range.newest)
        snprintf(described.text, sizeof described.text, "version %u", range.newest);
    else
        snprintf(described.text, sizeof described.text, "versions %u to %u", range.oldest, range.newest);
    return described;
}

void protocol_offer(Spate__ToCoordinator *message)
{
    message->version = protocol_spoken.newest;
    message->has_oldest_version = true;
    message->oldest_version = protocol_spoken.oldest;
}
