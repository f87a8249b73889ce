# The runners' phones reach the edge, and those who ask reach the cloud. No link joins the two, so requests
# and answers pass through the fog.
nodes:
  edge: {site: park}
  fog: {site: town}
  cloud: {site: region}
links:
  - {between: [park, town], delay: 3ms}
  - {between: [town, region], delay: 12ms}
