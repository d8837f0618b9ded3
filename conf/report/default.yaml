_target_: pipeline.reports.report_settings.ReportSettings
enabled: true # Whether a training run writes report.html.
tensorboard: false # Whether it also logs its metrics under tensorboard/ as it trains.
videos: 2 # stage=eval video=true renders up to this many good episodes, and as many failed ones.
