# The recommended lab-day study on PhysioNet 2012: trained on set a, tested on set b.
# Data: Silva et al., Comput Cardiol 2012;39:245 (PhysioNet Challenge 2012).
recipe: lab-day
data: ${PERIOP_DATA}/physionet2012
source: physionet2012
derive: {department: icu_type} # the unit that asked for the tests
validation: {test: "subset = 'b'"}
