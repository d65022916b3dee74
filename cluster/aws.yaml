# GPU machines on AWS for `ray up`: a small head that stays, and spot workers that come and go.
# Set the image and the region, and make the two instance profiles that docs/deploy.md describes.
cluster_name: wdc
auth_mode: token # `ray up` copies your local token to the nodes
max_workers: 4
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false # a node always starts afresh, so no old Ray is left to stop

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/wdc:0.1.0
  container_name: wdc
  run_options:
    - --ulimit nofile=65536:65536
    - --volume wdc-results:/results

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # the driver and the records live here, and no trial does
    node_config:
      InstanceType: m6i.xlarge
      # Ray's own choice has a driver that is too old for PyTorch. EC2 looks this name up in each region.
      ImageId: &system resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: { Name: wdc-head } # Ray's own role may not hand wdc-worker to the workers
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 256, Encrypted: true, DeleteOnTermination: false } # the results outlive `ray down`
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {}
    docker:
      worker_run_options: [--gpus all]
    node_config:
      InstanceType: g5.2xlarge
      ImageId: *system
      InstanceMarketOptions: { MarketType: spot }
      IamInstanceProfile: { Name: wdc-worker } # needs only to read and write the cluster.storage bucket
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 256, Encrypted: true }

# The image holds everything.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray start --address=$RAY_HEAD_IP:6379
