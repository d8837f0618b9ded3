# A window where there is a display on which one opens, or else the browser.
_target_: pipeline.viewer.launch.Viewer
kind: auto
port: null # The browser viewer's. Unset: the first free one from 8080.
open_tab: true # Whether to open the browser viewer's page, where there is a display.
coarse: false # true: a plainer arm and no shadows, which draws much faster without a graphics card.
speed: 1 # 0.5 plays at half speed. It changes the pace only, never the physics.
