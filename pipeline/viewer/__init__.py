"""The live viewer: one `mujoco.studio` plugin, in a native window or a browser."""
