/* Interests and Data, and the link packets around them. What is parsed points into the packet's bytes. */
#ifndef ENGINE_NDN_PACKET_H
#define ENGINE_NDN_PACKET_H

#include "engine/ndn/identity.h"
#include "engine/ndn/name.h"

enum {
    NDN_MAX_PACKET_BYTES = 8800,
    NDN_MAX_TOKEN_BYTES = 32,
    NDN_DEFAULT_LIFETIME_MS = 4000,
    NDN_DEFAULT_HOP_LIMIT = 32, /* for an Interest that came without one */
};

enum ndn_content_type {
    NDN_CONTENT_PLAIN = 0,
    NDN_CONTENT_KEY = 2,
    NDN_CONTENT_ERROR = 3,     /* NDN's application-level Nack */
    NDN_CONTENT_SEALED = 9001, /* under its stream's key */
    NDN_CONTENT_BOXED = 9002,  /* for the identity that asked */
};

struct ndn_signature {
    uint64_t type;
    spate_string key_name; /* empty unless its KeyLocator is a name */
    spate_string value;
};

struct interest {
    spate_string name;
    bool can_be_prefix, must_be_fresh;
    uint32_t nonce;
    uint64_t lifetime_ms;
    uint8_t hop_limit;
    spate_string hint;       /* the whole ForwardingHint element, or empty */
    spate_string tail;       /* the elements from ApplicationParameters on, or empty */
    spate_string parameters; /* the value of the first of them */
    struct ndn_signature signature;
};

struct data {
    spate_string name;
    uint64_t content_type;
    uint64_t freshness_ms;
    bool is_segment; /* its FinalBlockId is a segment's number */
    uint64_t last_segment;
    spate_string content;
    struct ndn_signature signature;
    spate_string covered; /* by the signature */
    spate_string whole;
};

enum packet_kind {
    PACKET_IGNORED, /* valid, but of no use here */
    PACKET_INVALID,
    PACKET_INTEREST,
    PACKET_NACK, /* of `interest` */
    PACKET_DATA,
};

struct packet {
    enum packet_kind kind;
    spate_string token; /* to be sent back with the answer */
    union {
        struct interest interest;
        struct data data;
    };
};

enum frame_state {
    FRAME_WHOLE,
    FRAME_PARTIAL,
    FRAME_INVALID, /* too long, or no NDN at all; what follows it cannot be found */
};

/* Takes the first packet off the bytes of a connection. */
enum frame_state frame_take(spate_string *rest, spate_string *frame);

enum packet_kind packet_parse(spate_string frame, struct packet *packet);

/* Appends the packet, within a link packet if there is a token and room for it. */
void packet_append_answer(struct buffer *bytes, spate_string data, spate_string token);

/* Of `parameters` and `signature` it writes only what `tail` holds. */
void interest_append(struct buffer *bytes, const struct interest *interest);

/* That it can come to, whatever its nonce, lifetime and flags. */
static inline size_t interest_most_bytes(const struct interest *interest)
{
    return interest->name.size + interest->hint.size + interest->tail.size + 32;
}

/* Appends to `name` the digest of these parameters, and to `tail` the parameters with their signature. */
void interest_sign(const struct ndn_identity *identity, spate_string parameters, struct buffer *name,
                   struct buffer *tail);
bool interest_verify(const struct interest *interest, const struct ndn_key *key) MUST_CHECK;

/* Takes the members up to `content`. */
void data_append(struct buffer *bytes, const struct data *data, const struct ndn_identity *signer);
bool data_verify(const struct data *data, const struct ndn_key *key) MUST_CHECK;

/* Appends a Data packet in NDN's certificate format, in which `issuer` vouches for `key` without end. */
void certificate_append(struct buffer *bytes, const struct ndn_key *key, const struct ndn_identity *issuer);

/* The key that a certificate vouches for. Whether to believe it is for data_verify to say. */
bool certificate_key(const struct data *certificate, struct ndn_key *key) MUST_CHECK;

#endif
