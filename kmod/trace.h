/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Tracepoints. A client, a queue and a ticket together name a launch. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sluice

#if !defined(SLUICE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define SLUICE_TRACE_H

#include <linux/tracepoint.h>

#include "launch.h"

/* clang-format off */
TRACE_EVENT(sluice_launch,
	TP_PROTO(const struct sluice_launch *launch),
	TP_ARGS(launch),
	TP_STRUCT__entry(
		__field(u64, ticket)
		__field(u64, bytes)
		__field(u32, device)
		__field(u32, client)
		__field(u32, queue)
		__field(u32, context)
	),
	TP_fast_assign(
		__entry->ticket = launch->run.result.ticket;
		__entry->bytes = launch->run.bytes;
		__entry->device = sluice_launch_client(launch)->sdev->id;
		__entry->client = sluice_launch_client(launch)->id;
		__entry->queue = launch->queue->object.handle;
		__entry->context = launch->context->object.handle;
	),
	TP_printk("device=%u client=%u queue=%u ticket=%llu context=%u bytes=%llu",
		  __entry->device, __entry->client, __entry->queue, __entry->ticket,
		  __entry->context, __entry->bytes)
);

TRACE_EVENT(sluice_complete,
	TP_PROTO(const struct sluice_launch *launch),
	TP_ARGS(launch),
	TP_STRUCT__entry(
		__field(u64, ticket)
		__field(u64, engine_bytes)
		__field(u64, cpu_bytes)
		__field(u32, device)
		__field(u32, client)
		__field(u32, queue)
		__field(int, status)
	),
	TP_fast_assign(
		__entry->ticket = launch->run.result.ticket;
		__entry->engine_bytes = launch->run.result.engine_bytes;
		__entry->cpu_bytes = launch->run.result.cpu_bytes;
		__entry->device = sluice_launch_client(launch)->sdev->id;
		__entry->client = sluice_launch_client(launch)->id;
		__entry->queue = launch->queue->object.handle;
		__entry->status = launch->run.result.status;
	),
	TP_printk("device=%u client=%u queue=%u ticket=%llu status=%d engine_bytes=%llu cpu_bytes=%llu",
		  __entry->device, __entry->client, __entry->queue, __entry->ticket,
		  __entry->status, __entry->engine_bytes, __entry->cpu_bytes)
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
