/* Gathers what one name holds, from one packet or from segments. It does no I/O. */
#ifndef ENGINE_NAMED_RETRIEVAL_H
#define ENGINE_NAMED_RETRIEVAL_H

#include "engine/named/refusal.h"
#include "engine/ndn/packet.h"

enum {
    MAX_ELEMENT_BYTES = 1 << 20, /* also of a function's result */
    SEGMENT_BYTES = 7000,        /* which leaves room for the longest name that is answered */
};

struct retrieval {
    const struct ndn_identity *signer; /* or NULL */
    struct buffer stem;                /* the name without a segment's number */
    uint64_t next_segment;
    struct buffer name, tail; /* of the Interest that is due */
    bool is_sealed;           /* the answer's text is still under its stream's key */
    struct answer answer;
};

/* It may be zero, or have been used before. With a signer, the request is signed and the answer unboxed. */
void retrieval_begin(struct retrieval *retrieval, spate_string name, const struct ndn_identity *signer);
void retrieval_fini(struct retrieval *retrieval);

/* The Interest to send, or to send again, with a fresh nonce. */
struct interest retrieval_interest(const struct retrieval *retrieval, uint64_t lifetime_ms);

bool retrieval_wants(const struct retrieval *retrieval, const struct data *data);

/* Returns true once `answer` is complete. Otherwise the next Interest is due. */
bool retrieval_take(struct retrieval *retrieval, const struct data *data);

#endif
