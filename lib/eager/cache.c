// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A key is a call written out as words. Keys are compared whole, so no hash is trusted. */
#include "base/hash.h"
#include "eager/cache.h"
#include "kernels/convert.h"

struct key {
	uint64_t *next, *end;
	/* False once something could not be written. */
	bool whole;
};

/* Room for @bytes, padded with zeros to whole words, and after their count; or NULL. */
static inline uint64_t *key_room(struct key *key, uint64_t bytes)
{
	uint64_t *room = key->next + 1, words = DIV_ROUND_UP(bytes, 8);

	if (unlikely(words >= key->end - key->next)) {
		key->whole = false;
		return NULL;
	}
	key->next[words] = 0;
	key->next[0] = bytes;
	key->next = room + words;
	return room;
}

static void key_add(struct key *key, const void *data, uint64_t bytes)
{
	void *room = key_room(key, bytes);

	if (room && bytes)
		memcpy(room, data, bytes);
}

static inline void key_add_view(struct key *key, const struct sluice_view *view)
{
	unsigned int rank = view->shape.rank;
	uint64_t *room = key_room(key, rank > SLUICE_MAX_RANK ? UINT32_MAX : 8 + 16 * rank);

	if (!room)
		return;
	room[0] = view->dtype;
	for (unsigned int a = 0; a < rank; a++) {
		room[1 + 2 * a] = view->shape.dim[a];
		room[2 + 2 * a] = view->stride[a];
	}
}

static void key_add_elements(struct key *key, const struct sluice_view *view)
{
	struct sluice_view copy =
		sluice_view_of(key_room(key, sluice_view_bytes(view)), view->dtype, &view->shape);

	if (copy.data)
		view_convert(&copy, view);
}

static void key_add_attr(struct key *key, const struct sluice_attr *attr)
{
	key_add(key, (uint64_t[]){ attr->type, attr->count }, 16);
	key_add(key, attr->name, strlen(attr->name));
	if (attr->type == SLUICE_ATTR_TENSOR) {
		key_add_view(key, attr->tensor);
		key_add_elements(key, attr->tensor);
	} else if (attr->type == SLUICE_ATTR_STRINGS) {
		for (size_t i = 0; i < attr->count; i++)
			key_add(key, attr->strings[i], strlen(attr->strings[i]));
	} else {
		key_add(key, attr->values, attr->count * attr_number_size(attr));
	}
}

/* Returns the key's length in words, or 0 if the call has none. */
static size_t write_key(uint64_t *words, const struct sluice_op *op, const struct sluice_call *call)
{
	struct key key = { words + 2, words + CACHE_KEY_WORDS, true };

	words[0] = (uintptr_t)op;
	words[1] = (uint64_t)call->opset << 32 | (uint64_t)call->n_inputs << 16 | call->n_outputs;
	for (int i = 0; i < call->n_inputs + call->n_outputs; i++) {
		const struct sluice_tensor *tensor = call_operand(call, i);

		if (!tensor) {
			key_room(&key, 0);
			continue;
		}
		key_add_view(&key, &tensor->view);
		if (likely(i >= call->n_inputs || !mask_has_input(op->value_inputs, i)))
			continue;
		if (call_check_value(call, i))
			return 0;
		key_add_elements(&key, &tensor->view);
	}
	for (int i = 0; i < call->n_attrs; i++)
		key_add_attr(&key, &call->attrs[i]);
	return key.whole ? key.next - words : 0;
}

static void entry_release(struct cache_entry *entry)
{
	prepared_put(entry->prepared);
	free(entry->key);
}

static void move_to_front(struct cache_entry *set, int way)
{
	for (; way; way--)
		swap(set[way], set[way - 1]);
}

static int insert(struct cache_entry *set, struct cache_entry entry)
{
	uint64_t *key = malloc(8 * entry.words);

	if (!key) {
		prepared_put(entry.prepared);
		return fail_nomem();
	}
	entry.key = memcpy(key, entry.key, 8 * entry.words);
	move_to_front(set, CACHE_WAYS - 1);
	entry_release(set);
	*set = entry;
	return 0;
}

int cache_lookup(struct cache *cache, const struct sluice_op *op, const struct sluice_call *call,
		 const struct sluice_platform *platform, struct prepared **prepared)
{
	size_t words = write_key(cache->key, op, call);
	uint64_t hash = XXH3_64bits(cache->key, 8 * words);
	struct cache_entry *set = cache->entry[hash % CACHE_SETS];
	int err;

	for (int way = 0; words && way < CACHE_WAYS; way++) {
		if (set[way].hash == hash && set[way].words == words &&
		    !memcmp(set[way].key, cache->key, 8 * words)) {
			move_to_front(set, way);
			*prepared = set->prepared;
			return 0;
		}
	}
	err = prepared_create(op, call, platform, prepared);
	if (err)
		return err;
	if (words)
		return insert(set, (struct cache_entry){ hash, words, cache->key, *prepared });
	prepared_put(cache->uncached);
	cache->uncached = *prepared;
	return 0;
}

void cache_release(struct cache *cache)
{
	for (int set = 0; set < CACHE_SETS; set++)
		for (int way = 0; way < CACHE_WAYS; way++)
			entry_release(&cache->entry[set][way]);
	prepared_put(cache->uncached);
}
