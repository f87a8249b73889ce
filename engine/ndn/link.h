/* One TCP connection that carries NDN packets. Nothing here blocks, but for looking up a host's name. */
#ifndef ENGINE_NDN_LINK_H
#define ENGINE_NDN_LINK_H

#include "engine/ndn/packet.h"
#include "engine/net/address.h"

struct ndn_link {
    int descriptor;
    struct buffer input, output; /* append packets to `output` */
    size_t taken;                /* of `input` */
};

void ndn_link_init(struct ndn_link *link, int descriptor);
void ndn_link_fini(struct ndn_link *link);

/* Begins to connect. Packets may be appended at once. */
int ndn_link_dial(struct ndn_link *link, const struct address *address, struct error *error) MUST_CHECK;

/* Each moves what it can at once, and fails when the connection is over. The message is only the cause. */
int ndn_link_send(struct ndn_link *link, struct error *error) MUST_CHECK;
int ndn_link_receive(struct ndn_link *link, struct error *error) MUST_CHECK;

/* The frame lasts until the next ndn_link_receive. */
enum frame_state ndn_link_take(struct ndn_link *link, spate_string *frame);

#endif
