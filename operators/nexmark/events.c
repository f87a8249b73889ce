#include "operators/nexmark/events.h"

#include <math.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/base/common.h"
#include "engine/base/random.h"

#define START_NS (INT64_C(1436918400) * SECOND_NS) /* 2015-07-15 */

enum {
    ROUND_EVENTS = 50,
    FIRST_ID = 1000,
    FIRST_CATEGORY = 10,
    CATEGORIES = 5,

    /* Bids and sales refer to recent people and auctions, and to a few that are about to appear. */
    ACTIVE_PEOPLE = 1000,
    OPEN_AUCTIONS = 100,
    ID_LEAD = 10,

    /* One person or auction in every hundred is hot until the next one comes. */
    HOT_EVERY = 100,
    HOT_AUCTION_PERCENT = 50,
    HOT_PERSON_PERCENT = 75,
};

static const spate_field person_fields[] = {
    {"id", SPATE_INT, NULL},
    {"name", SPATE_STRING, NULL},
    {"email_address", SPATE_STRING, NULL},
    {"credit_card", SPATE_STRING, NULL},
    {"city", SPATE_STRING, NULL},
    {"state", SPATE_STRING, NULL},
    {"date_time", SPATE_TIME, NULL},
    {"extra", SPATE_STRING, NULL},
};

static const spate_field auction_fields[] = {
    {"id", SPATE_INT, NULL},          {"item_name", SPATE_STRING, NULL}, {"description", SPATE_STRING, NULL},
    {"initial_bid", SPATE_INT, NULL}, {"reserve", SPATE_INT, NULL},      {"date_time", SPATE_TIME, NULL},
    {"expires", SPATE_TIME, NULL},    {"seller", SPATE_INT, NULL},       {"category", SPATE_INT, NULL},
    {"extra", SPATE_STRING, NULL},
};

static const spate_field bid_fields[] = {
    {"auction", SPATE_INT, NULL},    {"bidder", SPATE_INT, NULL},   {"price", SPATE_INT, NULL},
    {"date_time", SPATE_TIME, NULL}, {"extra", SPATE_STRING, NULL},
};

static const struct kind {
    spate_schema schema;
    int64_t first, count; /* within a round */
    size_t mean_bytes;    /* to which `extra` pads it */
} kinds[] = {
    [EVENT_PERSON] = {{COUNT_OF(person_fields), person_fields}, 0, 1, 200},
    [EVENT_AUCTION] = {{COUNT_OF(auction_fields), auction_fields}, 1, 3, 500},
    [EVENT_BID] = {{COUNT_OF(bid_fields), bid_fields}, 4, 46, 100},
};

const spate_schema *event_schema(enum event_kind kind)
{
    return &kinds[kind].schema;
}

int64_t event_number(enum event_kind kind, int64_t index)
{
    return index / kinds[kind].count * ROUND_EVENTS + kinds[kind].first + index % kinds[kind].count;
}

int64_t events_before(enum event_kind kind, int64_t end)
{
    return end / ROUND_EVENTS * kinds[kind].count +
           CLAMP(end % ROUND_EVENTS - kinds[kind].first, 0, kinds[kind].count);
}

double event_share(enum event_kind kind)
{
    return (double)kinds[kind].count / ROUND_EVENTS;
}

int64_t events_limit(const struct site *site)
{
    return INT64_MAX / 2 / site->spacing_ns;
}

/* ---- Writing the fields of a row, in order ---- */

struct draft {
    const struct site *site;
    int64_t number;
    uint64_t random;
    spate_column *const *column;
    uint32_t row;
    size_t bytes;
    char text[768]; /* of the current field; the longest is an auction's padding */
    size_t text_size;
};

static uint32_t below(struct draft *draft, int64_t bound)
{
    return random_below(&draft->random, (uint32_t)bound);
}

static void put_number(struct draft *draft, int64_t value)
{
    (*draft->column++)->ints[draft->row] = value;
    draft->bytes += sizeof value;
}

static void add_word(struct draft *draft, const char *word)
{
    memcpy(draft->text + draft->text_size, word, strlen(word));
    draft->text_size += strlen(word);
}

/* Letters from a to p, eight to a random number. */
static void add_letters(struct draft *draft, size_t count)
{
    for (size_t i = 0; i < count; i += sizeof(uint64_t)) {
        uint64_t letters = (random_next(&draft->random) & 0x0f0f0f0f0f0f0f0fU) + 0x6161616161616161U;
        memcpy(draft->text + draft->text_size + i, &letters, sizeof letters);
    }
    draft->text_size += count;
}

/* Ends the field with `last`. */
static void put_text(struct draft *draft, const char *last)
{
    add_word(draft, last);
    spate_column_set_string(*draft->column++, draft->row, (spate_string){draft->text, draft->text_size});
    draft->bytes += draft->text_size;
    draft->text_size = 0;
}

#define ONE_OF(draft, words) ((words)[below(draft, COUNT_OF(words))])

/* ---- The events ---- */

static int64_t time_of(const struct draft *draft)
{
    return START_NS + draft->number * draft->site->spacing_ns;
}

/* In cents, from $1 to $1,000,000, with each power of ten as likely. */
static int64_t draw_price(struct draft *draft)
{
    return (int64_t)(100 * exp((double)(random_next(&draft->random) >> 11) * 0x1p-53 * 6 * M_LN10) + 0.5);
}

static int64_t draw_id(struct draft *draft, enum event_kind kind, int64_t hot_offset)
{
    int64_t count = events_before(kind, draft->number + 1);
    if (below(draft, 100) < (kind == EVENT_PERSON ? HOT_PERSON_PERCENT : HOT_AUCTION_PERCENT))
        return FIRST_ID + (count - 1) / HOT_EVERY * HOT_EVERY + hot_offset;
    int64_t most = kind == EVENT_PERSON ? ACTIVE_PEOPLE : OPEN_AUCTIONS, recent = MIN_OF(count, most);
    return FIRST_ID + count - recent + below(draft, recent + ID_LEAD);
}

static void write_person(struct draft *draft, int64_t index)
{
    static const char *const first_names[] = {"Ada ", "Ben ",  "Cleo ", "Dev ",  "Eva ", "Finn ",
                                              "Gus ", "Hana ", "Ivo ",  "June ", "Kai "};
    static const char *const last_names[] = {"Ash",   "Birch", "Cedar", "Elm",  "Hazel",
                                             "Larch", "Oak",   "Pine",  "Rowan"};
    static const char *const cities[] = {"Phoenix", "Los Angeles", "San Francisco", "Boise", "Portland",
                                         "Bend",    "Redmond",     "Seattle",       "Kent",  "Cheyenne"};
    static const char *const states[] = {"AZ", "CA", "ID", "OR", "WA", "WY"};
    put_number(draft, FIRST_ID + index);
    add_word(draft, ONE_OF(draft, first_names));
    put_text(draft, ONE_OF(draft, last_names));
    add_letters(draft, 3 + below(draft, 5));
    put_text(draft, "@example.com");
    for (int i = 1; i < 20; i++)
        draft->text[draft->text_size++] = (char)(i % 5 ? '0' + below(draft, 10) : ' ');
    put_text(draft, "");
    put_text(draft, ONE_OF(draft, cities));
    put_text(draft, ONE_OF(draft, states));
    put_number(draft, time_of(draft));
}

static void write_auction(struct draft *draft, int64_t index)
{
    put_number(draft, FIRST_ID + index);
    add_letters(draft, 3 + below(draft, 17));
    put_text(draft, "");
    add_letters(draft, 3 + below(draft, 97));
    put_text(draft, "");
    int64_t initial_bid = draw_price(draft);
    put_number(draft, initial_bid);
    put_number(draft, initial_bid + draw_price(draft));
    put_number(draft, time_of(draft));
    /* On average it lasts until OPEN_AUCTIONS more have begun. */
    int64_t mean_events = event_number(EVENT_AUCTION, OPEN_AUCTIONS);
    put_number(draft, time_of(draft) + (1 + below(draft, 2 * mean_events)) * draft->site->spacing_ns);
    put_number(draft, draw_id(draft, EVENT_PERSON, 0));
    put_number(draft, FIRST_CATEGORY + below(draft, CATEGORIES));
}

static void write_bid(struct draft *draft)
{
    put_number(draft, draw_id(draft, EVENT_AUCTION, 0));
    put_number(draft, draw_id(draft, EVENT_PERSON, 1)); /* the hot bidder is not the hot seller */
    put_number(draft, draw_price(draft));
    put_number(draft, time_of(draft));
}

void event_append(const struct site *site, enum event_kind kind, int64_t index, spate_batch *batch)
{
    struct draft draft; /* not zeroed as a whole, because its text is large */
    draft.site = site;
    draft.number = event_number(kind, index);
    draft.random = random_mix(random_mix((uint64_t)site->seed) + (uint64_t)draft.number);
    draft.column = batch->columns;
    draft.row = batch->rows++;
    draft.bytes = draft.text_size = 0;
    if (kind == EVENT_PERSON)
        write_person(&draft, index);
    else if (kind == EVENT_AUCTION)
        write_auction(&draft, index);
    else
        write_bid(&draft);
    size_t missing = site->has_padding ? kinds[kind].mean_bytes - draft.bytes : 0, spread = missing / 5;
    add_letters(&draft, missing - spread + below(&draft, 2 * (int64_t)spread + 1));
    put_text(&draft, "");
}
