// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Loading the module: its parameters, and the device that they describe. */
#include <linux/module.h>
#include <linux/pci.h>

#include "driver.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define MAX_WORKERS 64U

static bool default_device = true;
module_param(default_device, bool, 0444);
MODULE_PARM_DESC(default_device, "Create sluice0, with all of system memory (default: yes)");

static char *channels[64];
static unsigned int nr_channels;
module_param_array(channels, charp, &nr_channels, 0444);
MODULE_PARM_DESC(channels,
		 "DMA channels or providers for sluice0, each NAME or NAME@LONGEST_TRANSFER");

unsigned int sluice_workers;
module_param_named(workers, sluice_workers, uint, 0444);
MODULE_PARM_DESC(workers, "Threads that copy for a device, and for each user (default: up to 4)");

unsigned int sluice_inline_bytes = SZ_64K;
module_param_named(inline_bytes, sluice_inline_bytes, uint, 0644);
MODULE_PARM_DESC(inline_bytes, "The CPU runs a launch up to this size at once (default: 65536)");

unsigned int sluice_stall_ms = 5000;
module_param_named(stall_ms, sluice_stall_ms, uint, 0644);
MODULE_PARM_DESC(stall_ms, "A channel is stuck if a transfer takes longer (default: 5000)");

bool sluice_terminate;
module_param_named(terminate, sluice_terminate, bool, 0644);
MODULE_PARM_DESC(terminate, "Trust the DMA drivers to stop a stuck channel (default: no)");

struct workqueue_struct *sluice_wq, *sluice_client_wq;

static int __init sluice_attach_named(struct sluice_device *sdev, const char *spec)
{
	const char *at = strchrnul(spec, '@');
	struct netlink_ext_ack why = {};
	size_t max_transfer = SIZE_MAX;
	char name[SLUICE_NAME_SIZE], *end;
	int err;

	if (*at) {
		max_transfer = memparse(at + 1, &end);
		if (*end || max_transfer < SLUICE_MIN_TRANSFER) {
			pr_err("sluice: channels=%s: a size of at least 256 must follow @\n", spec);
			return -EINVAL;
		}
	}
	snprintf(name, sizeof(name), "%.*s", (int)(at - spec), spec);
	err = sluice_channels_attach(sdev, name, max_transfer, &why);
	if (why._msg)
		pr_err("sluice: channels=%s: %s; see /sys/class/dma\n", spec, why._msg);
	return err;
}

static int __init sluice_create_default(void)
{
	const struct sluice_pool_spec spec = { .node = NUMA_NO_NODE };
	struct sluice_device *sdev;
	int err;

	mutex_lock(&sluice_admin_lock);
	/* The OOM killer cannot see our pages, so no user but root may take all of them. */
	sdev = sluice_device_create(XA_LIMIT(0, 0), &spec, PFN_PHYS(totalram_pages() / 2), NULL);
	err = PTR_ERR_OR_ZERO(sdev) ?: sluice_quota_set(sdev, GLOBAL_ROOT_UID, SLUICE_NO_QUOTA);
	for (unsigned int i = 0; !err && i < nr_channels; i++)
		err = sluice_attach_named(sdev, channels[i]);
	if (!err)
		err = sluice_device_publish(sdev);
	if (err && !IS_ERR(sdev))
		sluice_device_remove(sdev);
	mutex_unlock(&sluice_admin_lock);
	return err;
}

static void sluice_remove_all(void)
{
	mutex_lock(&sluice_admin_lock);
	sluice_devices_remove(NULL);
	mutex_unlock(&sluice_admin_lock);
}

/* The default device comes last: once a program can open it, loading must not fail. */
static int __init sluice_init(void)
{
	int err;

	if (sluice_workers > MAX_WORKERS || (nr_channels && !default_device)) {
		pr_err("sluice: workers is at most %u, and channels needs the default device\n",
		       MAX_WORKERS);
		return -EINVAL;
	}
	sluice_dmabuf_init();
	sluice_workers = sluice_workers ?: min(num_online_cpus(), 4U);
	sluice_wq = alloc_workqueue("sluice", WQ_UNBOUND | WQ_SYSFS, 0);
	if (!sluice_wq)
		return -ENOMEM;
	err = -ENOMEM;
	sluice_client_wq = alloc_workqueue("sluice_client", WQ_UNBOUND | WQ_SYSFS, 0);
	if (!sluice_client_wq)
		goto destroy_wq;
	err = pci_register_driver(&sluice_pci_driver);
	if (err)
		goto destroy_client_wq;
	err = sluice_netlink_init();
	if (err)
		goto unregister_pci;
	err = default_device ? sluice_create_default() : 0;
	if (!err)
		return 0;

	sluice_netlink_exit();
	sluice_remove_all();
unregister_pci:
	pci_unregister_driver(&sluice_pci_driver);
destroy_client_wq:
	destroy_workqueue(sluice_client_wq);
destroy_wq:
	destroy_workqueue(sluice_wq);
	return err;
}

/* No client is left, but the work that let go of the last one may still be running. */
static void __exit sluice_exit(void)
{
	sluice_netlink_exit();
	sluice_remove_all();
	pci_unregister_driver(&sluice_pci_driver);
	destroy_workqueue(sluice_client_wq);
	destroy_workqueue(sluice_wq);
}

module_init(sluice_init);
module_exit(sluice_exit);

MODULE_DESCRIPTION("Sparse buffers and replayable copy graphs over any DMA engine");
MODULE_LICENSE("Dual MIT/GPL");
