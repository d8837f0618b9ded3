# A person with a leader arm, through LeRobot. For a scene with `actions: joints`.
_target_: pipeline.teleop.leader.LeaderArm
type: so101_leader # As LeRobot's --teleop.type.
port: null # As its --teleop.port, such as /dev/ttyACM0.
id: null # As its --teleop.id, which names the calibration.
python: null # The Python of an environment that has LeRobot. Unset: this one.
